#pragma once

#include <optional>
#include <vector>

#include "lib/spec/epoch_shape.h"
#include "master/workload/scheduler.h"

namespace shoal {

// Assigns a sync job's lanes to whichever workers are alive, in proportion to their threads. A lane
// stays with its worker unless moving it would shorten a step.
class LaneScheduler final : public Scheduler {
 public:
  // It schedules the steps below the version `until`.
  LaneScheduler(const EpochShape& shape, int64_t until, MakeAssignment make_assignment);

  // The step that is to be computed next. Until it is known, nothing is assigned.
  void SetVersion(int64_t version) { version_ = version; }

  void Schedule(std::span<const AvailableWorker> workers, absl::Time now) override;
  int Release(MemberId worker) override;
  int running() const override;

 private:
  void Balance(std::span<const AvailableWorker> workers);

  const EpochShape shape_;
  const int64_t until_;
  const MakeAssignment make_assignment_;
  std::optional<int64_t> version_;
  std::vector<MemberId> holders_;  // By lane; 0 for none.
};

}  // namespace shoal
