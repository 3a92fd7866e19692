#pragma once

#include <memory>
#include <optional>

#include "lib/data/sources/task_plan.h"
#include "master/checkpoint/committer.h"
#include "master/job_state.h"
#include "master/workload/blueprint_maker.h"
#include "master/workload/epochs/stages.h"

namespace shoal {

// Does what must be committed before a job with data can train: it has the files indexed, and makes
// the blueprint from the index and any warm start. A retrieval job has its candidates listed. A new
// run of a torch job also takes up changes to the model's source. Pure.
class Preparation {
 public:
  Preparation(JobState& job, Committer& committer, StartingState start, absl::Time now);

  bool is_done() const { return job_.committed.has_index() && !job_.committed.rereads_source(); }

  // These three are as in Workload, and are for the time until it is done.
  void Advance();
  void Persist(absl::Time now);
  Stage* stage() const;

  // This is null until the files are indexed. After that it never changes.
  const TaskPlan* plan() const { return plan_.get(); }

 private:
  void AdoptIndex(pb::DataIndex index, absl::Time now);
  void CommitIndex();

  JobState& job_;
  Committer& committer_;
  BlueprintMaker blueprint_;
  std::unique_ptr<const TaskPlan> plan_;

  // At most one of these is open.
  std::unique_ptr<IndexingStage> indexing_;
  std::unique_ptr<CatalogStage> listing_;
};

}  // namespace shoal
