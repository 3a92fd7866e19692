#pragma once

#include <optional>
#include <span>

#include "master/job_state.h"
#include "master/workload/concurrency.h"
#include "master/workload/workload.h"

namespace shoal {

// Writes what the master wants of each member. Pure.
class OrderWriter {
 public:
  // Both must outlive this.
  OrderWriter(const JobState& job, const Workload& workload);

  void set_concurrency(const Concurrency& concurrency) { concurrency_ = concurrency; }

  // Returns orders that only say which job and which master they are from.
  pb::Orders Blank();

  // Returns the orders of a member that holds these tasks, if they have changed or are to be
  // repeated as the master's heartbeat.
  std::optional<pb::Orders> WriteIfDue(Member& member, std::span<const HeldTask> held,
                                       absl::Time now);

 private:
  // Changes whenever the member's orders would, and costs far less than writing them.
  uint64_t Hash(const Member& member, std::span<const HeldTask> held) const;
  void FillForPs(const Member& ps, pb::PsOrders& orders) const;
  void FillForWorker(const Member& worker, std::span<const HeldTask> held,
                     pb::WorkerOrders& orders) const;

  const JobState& job_;
  const Workload& workload_;
  const absl::Duration heartbeat_;
  Concurrency concurrency_;
  int64_t sequence_ = 0;
};

}  // namespace shoal
