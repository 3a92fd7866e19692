#include "lib/checkpoint/retention.h"

#include <algorithm>
#include <optional>

#include <array>
#include <ranges>
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "lib/base/clock.h"
#include "lib/base/ids.h"
#include "lib/base/status.h"
#include "lib/io/file_system.h"

namespace shoal {
namespace {

// The serial that ends the name of each of a job's files but its commit records.
std::optional<Serial> SerialIn(const std::string& name) {
  Serial serial = 0;
  const bool ours =
      std::ranges::any_of(std::array{"index-", "copy-", "snapshot-", "evaluations-", "catalog-",
                                     "scores-", "portion-", "taken-", "merged-", "ids-"},
                          [&](const char* kind) { return name.starts_with(kind); });
  if (!ours || !absl::SimpleHexAtoi(name.substr(name.rfind('-') + 1), &serial)) return std::nullopt;
  return serial;
}

// A file that no commit record names yet may still be named, unless its moment has passed.
bool IsPast(const std::string& file_or_draft, const pb::CommitRecord& newest) {
  const std::string name =
      file_or_draft.substr(0, file_or_draft.find(FileSystem::kUnpublishedMark));
  const bool is_evaluating = newest.checkpoint().version() > newest.version_done();
  if (name.starts_with("scores-") && !is_evaluating) return true;
  if (const std::optional<Serial> serial = SerialIn(name)) {
    if (IncarnationOf(*serial) < newest.incarnation()) return true;
    // These are in the making while checkpoints come and go.
    if (name.starts_with("merged-")) return *serial < newest.merges_from();
    if (name.starts_with("portion-") || name.starts_with("taken-"))
      return *serial < newest.stream().portions_from();
    return *serial <= newest.checkpoint().attempt();
  }
  const int64_t number = CommitRecordNumber(name);
  return 0 < number && number <= newest.number();
}

// The time of spec.checkpoint.keepSeconds is cut into periods, and the last checkpoint of each is
// kept. They begin at fixed times, so one that is kept stays so until it is too old.
std::optional<int64_t> PeriodOf(const pb::Checkpoint& checkpoint, const pb::CommitRecord& newest) {
  constexpr int kPeriods = 24;
  const absl::Duration span = absl::Seconds(newest.job().spec().checkpoint().keep_seconds());
  const std::optional<absl::Time> time = ParseTimestamp(checkpoint.time());
  const std::optional<absl::Time> now = ParseTimestamp(newest.checkpoint().time());
  if (span == absl::ZeroDuration() || !time || !now || *time < *now - span) return std::nullopt;
  return (*time - absl::UnixEpoch()) / (span / kPeriods);
}

void AddFilesOf(const pb::Checkpoint& checkpoint, std::set<std::string>& names) {
  for (const pb::Snapshot& snapshot : checkpoint.snapshots()) {
    for (const pb::StoredFile& file : snapshot.files()) names.insert(file.name());
  }
}

}  // namespace

std::string CommitRecordName(int64_t number) { return absl::StrFormat("manifest-%010d", number); }

int64_t CommitRecordNumber(const std::string& name) {
  absl::string_view digits = name;
  int64_t number = 0;
  return absl::ConsumePrefix(&digits, "manifest-") && absl::SimpleAtoi(digits, &number) ? number
                                                                                        : 0;
}

bool HoldsEarlierCheckpoint(const pb::CommitRecord& older, const pb::CommitRecord& newer) {
  return older.job_id() == newer.job_id() && older.has_checkpoint() &&
         older.checkpoint().number() < newer.checkpoint().number();
}

Retention::Needs Retention::Needs::Of(const pb::CommitRecord& commit_record) {
  Needs needs{.files = {CommitRecordName(commit_record.number()), commit_record.index().name(),
                        commit_record.earlier_evaluations().name(), commit_record.catalog().name(),
                        commit_record.stream().position().earlier_files().name()}};
  needs.identity.set_job_id(commit_record.job_id());
  if (commit_record.has_checkpoint()) {
    needs.identity.mutable_checkpoint()->set_number(commit_record.checkpoint().number());
    needs.identity.mutable_checkpoint()->set_time(commit_record.checkpoint().time());
  }
  for (const pb::Portion& portion : commit_record.stream().portions())
    needs.files.insert({portion.copy(), portion.ids().name()});
  for (const pb::StoredFile& file : commit_record.id_files()) needs.files.insert(file.name());
  for (const pb::DataFile& file : commit_record.files()) needs.files.insert(file.ids().name());
  AddFilesOf(commit_record.checkpoint(), needs.files);
  AddFilesOf(commit_record.best(), needs.files);
  return needs;
}

absl::StatusOr<std::vector<std::string>> Retention::FindUnneeded(
    const pb::CommitRecord& newest, const std::vector<std::string>& names, const Reader& read) {
  SHOAL_ASSIGN_OR_RETURN(std::set<std::string> needed, FindNeeded(newest, names, read));
  for (const pb::DataFile& file : newest.files()) needed.insert(file.copy().name());
  for (const pb::NamedCheckpoint& named : newest.saved()) AddFilesOf(named.checkpoint(), needed);
  std::vector<std::string> unneeded;
  std::ranges::copy_if(names, std::back_inserter(unneeded), [&](const std::string& name) {
    return !needed.contains(name) && IsPast(name, newest);
  });
  std::ranges::stable_partition(unneeded, [](const auto& name) { return !SerialIn(name); });
  return unneeded;
}

absl::StatusOr<std::set<std::string>> Retention::FindNeeded(const pb::CommitRecord& newest,
                                                            const std::vector<std::string>& names,
                                                            const Reader& read) {
  const MutexLock lock(mutex_);
  std::map<std::string, Needs> known = std::exchange(kept_, {});
  const Needs* last = &(kept_[CommitRecordName(newest.number())] = Needs::Of(newest));
  const int keep = newest.job().spec().checkpoint().keep();
  for (const std::string& name : std::views::reverse(names)) {
    if (const int64_t number = CommitRecordNumber(name); number == 0 || number >= newest.number())
      continue;
    if (!known.contains(name)) {
      const absl::StatusOr<pb::CommitRecord> older = read(name);
      if (absl::IsDataLoss(older.status())) continue;
      SHOAL_RETURN_IF_ERROR(older.status());
      known[name] = Needs::Of(*older);
    }
    if (!HoldsEarlierCheckpoint(known[name].identity, last->identity)) continue;
    const pb::Checkpoint& checkpoint = known[name].identity.checkpoint();
    const std::optional<int64_t> period = PeriodOf(checkpoint, newest);
    if (std::ssize(kept_) < keep ||
        checkpoint.number() == newest.stream().shown().published().number() ||
        (period && period != PeriodOf(last->identity.checkpoint(), newest)))
      last = &(kept_[name] = std::move(known[name]));
  }

  std::set<std::string> needed;
  for (const auto& [name, needs] : kept_) needed.insert(needs.files.begin(), needs.files.end());
  return needed;
}

}  // namespace shoal
