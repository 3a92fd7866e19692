#pragma once

#include <map>

#include "lib/data/sources/task_plan.h"
#include "lib/data/statistics/scales.h"
#include "lib/model/metrics.h"
#include "master/workload/stage.h"
#include "proto/checkpoint.pb.h"

// The stages of a job with epochs, apart from training.
namespace shoal {

// Has one task for each data file or part of one, which counts its records and gathers statistics.
class IndexingStage final : public GatheringStage {
 public:
  IndexingStage(const pb::CommitRecord& commit_record, SerialSource& serials);

  // Call it once, when the stage has finished.
  pb::DataIndex TakeIndex();

 private:
  IndexingStage(pb::DataIndex parts, SerialSource& serials);

  void Describe(int64_t task, pb::Assignment& assignment) const override;
  void OnResult(int64_t task, const pb::TaskResult& result) override;

  pb::DataIndex index_;
  int placed_ = 0;  // For so many, it is known where they end.
  // What files say of scales is large, so it is merged as soon as all earlier files are indexed.
  ScaleFinder scales_;
  int merged_ = 0;
};

// Has one task, which asks a worker for the layout of a user's model. Only workers have its code.
class DeclaringStage final : public GatheringStage {
 public:
  DeclaringStage(pb::Statistics statistics, SerialSource& serials)
      : GatheringStage(1, serials), statistics_(std::move(statistics)) {}

  // The stage must have finished.
  const pb::ModelLayout& layout() const { return layout_; }

 private:
  void Describe(int64_t /*task*/, pb::Assignment& assignment) const override {
    *assignment.mutable_declare() = statistics_;
  }
  void OnResult(int64_t /*task*/, const pb::TaskResult& result) override {
    layout_ = result.layout();
  }

  const pb::Statistics statistics_;
  pb::ModelLayout layout_;
};

// Scores the evaluation records. Each task counts once, and sums are added in the order of the
// tasks, so it makes no difference which worker did which.
class EvaluationStage final : public GatheringStage {
 public:
  // `plan` must outlive this.
  EvaluationStage(const TaskPlan& plan, const Objective& objective, int64_t version,
                  SerialSource& serials);

  const Tally& tally() const { return tally_; }

 private:
  void Describe(int64_t task, pb::Assignment& assignment) const override;
  void OnResult(int64_t task, const pb::TaskResult& result) override;

  const TaskPlan& plan_;
  const int64_t version_;
  Tally tally_;
  int64_t merged_ = 0;
  std::map<int64_t, pb::Tally> unmerged_;  // These wait for the results of earlier tasks.
};

}  // namespace shoal
