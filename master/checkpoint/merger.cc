#include "master/checkpoint/merger.h"

#include <ranges>

namespace shoal {
namespace {

using MergeRun = pb::PsOrders::Merge::Run;

// The newest stay as they are, so that a server which keeps up never reads a row twice.
constexpr size_t kSavesLeftAlone = 3;
constexpr int kFewestToMerge = 8;

// The saves whose files are to be merged.
struct MergeRange {
  Serial first;
  Serial last;
  bool has_bases;
};

// Partitions share their files, so all merge the same saves, or else no file could be deleted.
std::optional<MergeRange> ChooseSaves(const pb::Checkpoint& checkpoint) {
  struct Save {
    int64_t bytes = 0;
    bool is_merged = false;
  };
  std::map<Serial, Save> saves;
  int64_t bases = 0;
  for (const pb::Snapshot& snapshot : checkpoint.snapshots()) {
    if (!snapshot.files().empty()) bases += snapshot.files(0).size();
    for (const pb::StoredFile& file : snapshot.files() | std::views::drop(1))
      saves[file.attempt()] = {saves[file.attempt()].bytes + file.size(), file.is_merged()};
  }
  for (size_t i = 0; i < kSavesLeftAlone && !saves.empty(); ++i)
    saves.erase(std::prev(saves.end()));
  if (std::ranges::count_if(saves, [](const auto& save) { return !save.second.is_merged; }) <
      kFewestToMerge)
    return std::nullopt;

  MergeRange range{.last = saves.rbegin()->first};
  int64_t taken = 0;
  int64_t all = 0;
  for (const auto& [attempt, save] : saves | std::views::reverse) {
    if (taken == all && (!save.is_merged || save.bytes <= taken)) {
      taken += save.bytes;
      range.first = attempt;
    }
    all += save.bytes;
  }
  return all < bases ? range : MergeRange{0, range.last, true};
}

// Where the run's files are in the checkpoint, if they still are.
std::optional<int> FindRun(const MergeRun& run, const pb::Checkpoint& checkpoint) {
  const auto& files = checkpoint.snapshots(run.partition()).files();
  const auto found =
      std::ranges::search(files, run.files(), {}, &pb::StoredFile::name, &pb::StoredFile::name);
  return found.empty() ? std::nullopt : std::optional(found.begin() - files.begin());
}

// Finding the ids whose rows are evicted takes a reading of the whole model, so it is done only
// when that is read anyway.
void ChooseIdFiles(const pb::CommitRecord& committed, bool has_bases, pb::PsOrders::Merge& orders) {
  const auto& files = committed.id_files();
  const bool prunes = has_bases && committed.job().spec().model().has_eviction() && !files.empty();
  int first = files.size();
  for (int64_t taken = 0;
       first > 0 && (prunes || !files[first - 1].is_merged() || files[first - 1].size() <= taken);)
    taken += files[--first].size();
  if (prunes) *orders.mutable_rows_of_ids() = committed.checkpoint().snapshots();
  if (prunes || files.size() - first > 1)
    orders.mutable_id_files()->Add(files.begin() + first, files.end());
}

void ReplaceIdFiles(const pb::PsOrders::Merge& orders, const pb::StoredFile& merged,
                    pb::CommitRecord& next) {
  auto& files = *next.mutable_id_files();
  const auto found = std::ranges::search(files, orders.id_files(), {}, &pb::StoredFile::name,
                                         &pb::StoredFile::name);
  if (found.empty()) return;
  *found.begin() = merged;
  files.erase(found.begin() + (merged.name().empty() ? 0 : 1), found.end());
}

}  // namespace

void Merger::Consider(const pb::CommitRecord& commit_record, const Placement& placement,
                      SerialSource& serials, absl::Time now) {
  if (attempt_ != 0 || now < not_before_) return;
  const pb::Checkpoint& committed = commit_record.checkpoint();
  const std::optional<MergeRange> range = ChooseSaves(committed);
  if (!range) return;
  attempt_ = serials.Next();
  era_ = committed.era();
  for (int id = 0; id < committed.snapshots_size(); ++id) {
    const auto& files = committed.snapshots(id).files();
    MergeRun run;
    run.set_partition(id);
    run.set_has_base(range->has_bases);
    // The last file keeps its name, since the next increment builds on that.
    for (int i = range->has_bases ? 0 : 1; i < files.size() - 1; ++i) {
      if (range->first <= files[i].attempt() && files[i].attempt() <= range->last)
        *run.add_files() = files[i];
    }
    if (run.files().empty()) continue;
    pb::PsOrders::Merge& orders = shares_[placement.OwnerOf(id)].orders;
    orders.set_attempt(attempt_);
    *orders.add_runs() = std::move(run);
  }
  if (!shares_.empty())
    ChooseIdFiles(commit_record, range->has_bases, shares_.begin()->second.orders);
}

absl::Status Merger::Observe(const Members& ps, const pb::Checkpoint& committed, absl::Time now) {
  constexpr absl::Duration kPauseAfterFailedMerge = absl::Seconds(10);
  for (auto& [id, share] : shares_) {
    if (share.result) continue;
    if (!ps.contains(id)) return Forget(), absl::OkStatus();
    const pb::PsReport::Merge& told = ps.at(id).report.ps().merge();
    if (told.attempt() != attempt_ || !told.finished()) continue;
    if (!told.merged().empty()) {
      share.result = told;
      continue;
    }
    // Its files may simply have been deleted, after the checkpoint got new bases.
    const bool is_current = std::ranges::all_of(share.orders.runs(), [&](const MergeRun& run) {
      return FindRun(run, committed).has_value();
    });
    Forget();
    if (!is_current) return absl::OkStatus();
    not_before_ = now + kPauseAfterFailedMerge;
    return told.is_damage() ? absl::DataLossError(told.error()) : absl::UnknownError(told.error());
  }
  return absl::OkStatus();
}

void Merger::AddTo(pb::CommitRecord& next, SerialSource& serials) {
  if (std::ranges::all_of(shares_,
                          [](const auto& share) { return share.second.result.has_value(); })) {
    for (const auto& [id, share] : shares_) {
      for (int i = 0; i < share.orders.runs_size(); ++i) {
        const MergeRun& run = share.orders.runs(i);
        const std::optional<int> first = FindRun(run, next.checkpoint());
        if (!first) continue;
        auto& files =
            *next.mutable_checkpoint()->mutable_snapshots(run.partition())->mutable_files();
        files[*first] = share.result.value().merged(i);
        files.DeleteSubrange(*first + 1, run.files_size() - 1);
      }
      // After a rollback, rows may be back whose ids the merge has dropped.
      if (!share.orders.id_files().empty() && next.checkpoint().era() == era_)
        ReplaceIdFiles(share.orders, *share.result.value().merged().rbegin(), next);
    }
    Forget();
  }
  next.set_merges_from(attempt_ != 0 ? attempt_ : serials.Next());
}

void Merger::FillOrders(const Member& ps, pb::PsOrders& orders) const {
  const auto share = shares_.find(ps.id());
  if (share == shares_.end()) return;
  orders.mutable_merge()->set_attempt(attempt_);
  if (ps.report.ps().merge().attempt() != attempt_) *orders.mutable_merge() = share->second.orders;
}

void Merger::Forget() {
  attempt_ = 0;
  shares_.clear();
}

}  // namespace shoal
