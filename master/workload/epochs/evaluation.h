#pragma once

#include <memory>
#include <vector>

#include "lib/data/sources/task_plan.h"
#include "lib/evaluation/sums.h"
#include "master/workload/stage.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// The evaluation of a checkpoint. Workers first score the records. With groups they leave the
// scores in files, and then rank the groups from those. Each task counts once. Pure.
class Evaluation {
 public:
  // `plan` and `serials` must outlive this.
  Evaluation(const TaskPlan& plan, const pb::CommitRecord& commit_record, SerialSource& serials);
  ~Evaluation();

  // Opens the next stage, if one is due.
  void Advance();
  Stage& stage() const { return *stage_; }

  bool finished() const { return stage_->finished() && is_last_stage_ && !is_lost_; }
  // A file of scores has vanished, so the evaluation must begin anew.
  bool is_lost() const { return is_lost_; }

  // These two are for when it has finished.
  const EvaluationSums& sums() const { return sums_; }
  pb::Evaluation Report() const;

 private:
  class Tasks;

  void Take(const pb::EvaluationResult& result);

  SerialSource& serials_;
  EvaluationSums sums_;
  std::vector<pb::ScoreFile> files_;
  std::vector<pb::Importance> importances_;
  std::unique_ptr<GatheringStage> stage_;
  bool is_last_stage_;
  bool is_lost_ = false;
};

}  // namespace shoal
