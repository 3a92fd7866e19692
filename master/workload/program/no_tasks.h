#pragma once

#include "master/workload/workload.h"

namespace shoal {

// The workload of a job without data, which a Program wraps. The master gives out no tasks, and the
// job succeeds once every worker has exited cleanly and the model is saved.
class NoTasks final : public Workload {
 public:
  NoTasks(JobState& job, Committer& committer) : job_(job), committer_(committer) {}

  std::optional<Placement::Policy> Advance(absl::Time now) override;
  void Persist(absl::Time now) override;

  SaveNeeds save_needs() const override { return {.is_urgent = HaveAllWorkersCompleted()}; }
  void OnSaveBegun(SaveAttempt& save) override;
  void OnSaveCollected(pb::CommitRecord& next) override;

  const char* Activity() const override;
  void DescribeProgress(pb::JobStatus& status) const override;

 private:
  bool HaveAllWorkersCompleted() const;

  JobState& job_;
  Committer& committer_;
  bool save_is_final_ = false;
};

}  // namespace shoal
