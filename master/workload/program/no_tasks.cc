#include "master/workload/program/no_tasks.h"

#include <algorithm>

#include "lib/checkpoint/milestones.h"

namespace shoal {

std::optional<Placement::Policy> NoTasks::Advance(absl::Time now) {
  if (!job_.committed.has_blueprint()) return std::nullopt;
  if (!IsFinished(job_.committed)) return Placement::Policy();
  job_.End({pb::JobStatus::Succeeded}, now);
  return std::nullopt;
}

// The blueprint is empty, since a program declares its variables as it goes.
void NoTasks::Persist(absl::Time /*now*/) {
  if (!job_.committed.has_blueprint())
    committer_.Begin([](absl::Time /*then*/) {}).record.mutable_blueprint();
}

void NoTasks::OnSaveBegun(SaveAttempt& save) {
  save_is_final_ = HaveAllWorkersCompleted();
  if (save_is_final_) save.MakeFinal();
}

// An output shows that its job has finished by having all epochs done.
void NoTasks::OnSaveCollected(pb::CommitRecord& next) {
  if (save_is_final_) next.set_epochs_done(job_.spec().training().epochs());
}

const char* NoTasks::Activity() const {
  if (!job_.placement) return "restoring";
  return HaveAllWorkersCompleted() ? "saving" : "training";
}

void NoTasks::DescribeProgress(pb::JobStatus& status) const {
  status.set_epoch(std::min(job_.committed.epochs_done() + 1, job_.spec().training().epochs()));
}

bool NoTasks::HaveAllWorkersCompleted() const {
  return job_.supervision.completed_size() >= std::max(1, job_.replicas().workers());
}

}  // namespace shoal
