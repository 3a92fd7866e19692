#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "master/checkpoint/committer.h"
#include "master/workload/stage.h"

namespace shoal {

// Makes a job's blueprint from its data's statistics and any warm start. Only workers have the code
// of a user's model, so one of them is asked for its layout. Pure.
class BlueprintMaker {
 public:
  // The first two must outlive this.
  BlueprintMaker(JobState& job, Committer& committer, std::optional<WarmStart> warm_start);
  ~BlueprintMaker();

  // The question to a worker, while one is open.
  Stage* stage() const;

  // Call it until it returns the blueprint, which it then keeps in case its commit fails. If there
  // can be none, it fails the job.
  const pb::Blueprint* Make(const std::function<pb::Statistics()>& statistics,
                            const pb::EpochShape& shape, absl::Time now);
  // Adds any blueprint that has been made, and the first checkpoint that goes with it.
  void AddTo(Commit& commit) const;
  void OnCommitted(absl::Time now);

  // For a new run of a torch job: takes up changes to the model's source. Call it in place of
  // Workload::Persist() until the commit record no longer asks for that.
  void RereadSource(absl::Time now);

 private:
  class Declaring;

  absl::Status TryToMake(pb::Statistics statistics, const pb::EpochShape& shape, absl::Time now);

  JobState& job_;
  Committer& committer_;
  std::optional<WarmStart> warm_start_;
  std::unique_ptr<Declaring> declaring_;
  std::optional<pb::Blueprint> blueprint_;
};

}  // namespace shoal
