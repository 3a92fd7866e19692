#include "master/checkpoint/save_attempt.h"

#include <algorithm>

#include "lib/base/clock.h"
#include "lib/base/status.h"

namespace shoal {
namespace {

// A new base bounds both the time to restore and the space that overwritten rows take.
bool IsDueForCompaction(const pb::Snapshot& snapshot) {
  constexpr int kMostFiles = 16;
  if (snapshot.files().empty() || snapshot.files_size() >= kMostFiles) return true;
  int64_t increments = 0;
  for (int i = 1; i < snapshot.files_size(); ++i) increments += snapshot.files(i).size();
  return increments >= snapshot.files(0).size();
}

}  // namespace

SaveAttempt::SaveAttempt(Serial attempt, const pb::CommitRecord& committed,
                         const Placement& placement, absl::Time now)
    : placement_(placement),
      placement_revision_(placement.revision()),
      began_(now),
      parent_(committed.checkpoint()) {
  while (parent_.snapshots_size() < committed.job().spec().ps().partitions())
    parent_.add_snapshots();
  orders_.set_attempt(attempt);
  for (int id = 0; id < parent_.snapshots_size(); ++id) {
    const pb::Snapshot& snapshot = parent_.snapshots(id);
    if (!IsDueForCompaction(snapshot))
      (*orders_.mutable_parents())[id] = snapshot.files().rbegin()->name();
  }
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
    if (!save.error().empty()) return absl::UnavailableError(save.error());
    for (const pb::PsReport::Saved& saved : save.saved()) all.push_back(&saved);
  }
  if (std::ssize(all) < parent_.snapshots_size()) return std::nullopt;

  pb::Checkpoint checkpoint = parent_;
  checkpoint.set_number(parent_.number() + 1);
  checkpoint.set_attempt(orders_.attempt());
  checkpoint.set_time(FormatTimestamp(now));
  checkpoint.set_version(all.front()->version());
  Ledger common(all.front()->ledger());
  for (const pb::PsReport::Saved* saved : all) {
    pb::Snapshot& snapshot = *checkpoint.mutable_snapshots(saved->partition());
    if (saved->is_base()) snapshot.clear_files();
    *snapshot.add_files() = saved->file();
    snapshot.set_ownership(placement_.OwnershipOf(saved->partition()));
    snapshot.set_version(saved->version());
    checkpoint.set_version(std::min(checkpoint.version(), saved->version()));
    common.Intersect(Ledger(saved->ledger()));
  }
  *checkpoint.mutable_ledger() = common.ToProto();
  return checkpoint;
}

}  // namespace shoal
