#include "master/checkpoint/save_attempt.h"

#include <algorithm>

#include "lib/base/clock.h"
#include "lib/base/status.h"

namespace shoal {
namespace {

// New bases bound both the time to restore and the space that overwritten rows take. Partitions
// share their files, so all get them at once, or else old files would stay for the sake of a few.
bool IsDueForCompaction(const pb::Checkpoint& checkpoint, SaveAttempt::Kind kind) {
  using Kind = SaveAttempt::Kind;
  const int most_files = kind == Kind::kMerged ? 1000 : kind == Kind::kHurried ? 32 : 16;
  int64_t bases = 0;
  int64_t increments = 0;
  for (const pb::Snapshot& snapshot : checkpoint.snapshots()) {
    if (snapshot.files().empty() || snapshot.files_size() >= most_files) return true;
    bases += snapshot.files(0).size();
    for (int i = 1; i < snapshot.files_size(); ++i) increments += snapshot.files(i).size();
  }
  return kind == Kind::kOrdinary && increments >= bases;
}

}  // namespace

SaveAttempt::SaveAttempt(Serial attempt, Kind kind, const pb::CommitRecord& committed,
                         const Placement& placement, absl::Time now)
    : placement_(placement),
      placement_revision_(placement.revision()),
      began_(now),
      parent_(committed.checkpoint()) {
  while (parent_.snapshots_size() < committed.job().spec().ps().partitions())
    parent_.add_snapshots();
  orders_.set_attempt(attempt);
  orders_.set_version(std::max(placement.committed_version(), placement.LowestVersion()));
  if (kind == Kind::kAfresh || IsDueForCompaction(parent_, kind)) return;
  for (int id = 0; id < parent_.snapshots_size(); ++id)
    (*orders_.mutable_parents())[id] = parent_.snapshots(id).files().rbegin()->name();
}

bool SaveAttempt::AllPinned(const Members& ps) const {
  return std::ranges::all_of(ps, [&](const auto& one) {
    return one.second.report.ps().save().attempt() == orders_.attempt() ||
           !placement_.Needs(one.first);
  });
}

std::optional<absl::StatusOr<pb::Checkpoint>> SaveAttempt::Collect(const Members& ps,
                                                                   absl::Time now) const {
  std::vector<const pb::PsReport::Saved*> all;
  for (const auto& [id, member] : ps) {
    const pb::PsReport::Save& save = member.report.ps().save();
    if (save.attempt() != orders_.attempt() || !save.finished()) continue;
    if (save.is_outage()) return absl::UnavailableError(save.error());
    if (!save.error().empty()) return absl::UnknownError(save.error());
    for (const pb::PsReport::Saved& saved : save.saved()) all.push_back(&saved);
  }
  if (std::ssize(all) < parent_.snapshots_size()) return std::nullopt;

  pb::Checkpoint checkpoint = parent_;
  checkpoint.set_attempt(orders_.attempt());
  // Under a new number it would only push an earlier checkpoint out.
  if (std::ranges::all_of(all, &pb::PsReport::Saved::is_unchanged)) return checkpoint;
  checkpoint.set_number(parent_.number() + 1);
  checkpoint.set_time(FormatTimestamp(now));
  checkpoint.set_version(all.front()->version());
  Ledger common(all.front()->ledger());
  for (const pb::PsReport::Saved* saved : all) {
    pb::Snapshot& snapshot = *checkpoint.mutable_snapshots(saved->partition());
    if (saved->is_base()) snapshot.clear_files();
    if (!saved->is_unchanged())
      (*snapshot.add_files() = saved->file()).set_attempt(orders_.attempt());
    if (saved->partition() == 0) *checkpoint.mutable_score_sums() = saved->score_sums();
    snapshot.set_ownership(placement_.OwnershipOf(saved->partition()));
    snapshot.set_version(saved->version());
    checkpoint.set_version(std::min(checkpoint.version(), saved->version()));
    const Ledger ledger(saved->ledger());
    common.Intersect(ledger);
    checkpoint.set_untouched_from(std::max(checkpoint.untouched_from(), ledger.untouched_from()));
  }
  *checkpoint.mutable_ledger() = common.ToProto();
  return checkpoint;
}

}  // namespace shoal
