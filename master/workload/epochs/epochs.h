#pragma once

#include <memory>

#include "master/workload/epochs/evaluation.h"
#include "master/workload/epochs/preparation.h"
#include "master/workload/workload.h"

namespace shoal {

// The workload of a job that trains on a fixed set of files. After its Preparation, it goes from
// milestone to milestone (see lib/checkpoint/milestones.h): it trains up to one, saves the model,
// evaluates it, and commits the evaluation before it trains on. So a restore never has to reach
// back beyond a milestone.
class Epochs final : public Workload {
 public:
  Epochs(JobState& job, Committer& committer, StartingState start, absl::Time now)
      : job_(job), committer_(committer), preparation_(job, committer, std::move(start), now) {}

  std::optional<Placement::Policy> Advance(absl::Time now) override;
  void Persist(absl::Time now) override;
  Stage* stage() const override;

  SaveNeeds save_needs() const override;
  void OnSaveBegun(SaveAttempt& save) override;
  void OnSaveCollected(pb::CommitRecord& next) override;
  void OnSaveCommitted() override;
  void OnPartitionsRecovered(bool rolled_back) override;
  void OnFallBack() override;

  const char* Activity() const override;
  void DescribeProgress(pb::JobStatus& status) const override;

 private:
  const TaskPlan& plan() const { return *preparation_.plan(); }
  bool IsMilestoneReached() const;
  bool IsMilestoneSaved() const;
  void OpenStage();
  void CommitEvaluation(absl::Time now);
  void LogEvaluation(absl::Time now);
  void Conclude(absl::Time now);

  JobState& job_;
  Committer& committer_;
  Preparation preparation_;

  // At most one of these is open.
  std::unique_ptr<Stage> training_;
  std::unique_ptr<Evaluation> evaluation_;
  bool save_passes_milestone_ = false;
};

}  // namespace shoal
