#pragma once

#include "lib/data/sources/task_plan.h"
#include "lib/data/statistics/scales.h"
#include "lib/model/catalog.h"
#include "master/workload/in_order.h"
#include "master/workload/stage.h"
#include "proto/checkpoint.pb.h"

// The stages that prepare a job with epochs.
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

// Goes through a retrieval job's training records, and lists their candidates.
class CatalogStage final : public GatheringStage {
 public:
  // `plan` must outlive this.
  CatalogStage(const TaskPlan& plan, const pb::JobSpec& spec, pb::Statistics statistics,
               SerialSource& serials);

  const Catalog& catalog() const { return catalog_; }

 private:
  void Describe(int64_t task, pb::Assignment& assignment) const override;
  void OnResult(int64_t task, const pb::TaskResult& result) override;

  const TaskPlan& plan_;
  const pb::Statistics statistics_;
  Catalog catalog_;
  InTaskOrder<pb::Candidates> results_;
};

}  // namespace shoal
