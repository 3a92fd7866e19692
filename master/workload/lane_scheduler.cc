#include "master/workload/lane_scheduler.h"

#include <algorithm>
#include <set>

namespace shoal {

LaneScheduler::LaneScheduler(const EpochShape& shape, int64_t until, MakeAssignment make_assignment)
    : shape_(shape),
      until_(until),
      make_assignment_(std::move(make_assignment)),
      holders_(shape.lanes()) {}

void LaneScheduler::Schedule(std::span<const AvailableWorker> workers, absl::Time /*now*/) {
  Balance(workers);
  std::set<std::pair<MemberId, int64_t>> due;
  for (int lane = 0; lane < shape_.lanes() && version_.value_or(until_) < until_; ++lane) {
    const std::optional<BatchId> batch = shape_.BatchAt(*version_, lane);
    if (holders_[lane] != 0 && batch) due.emplace(holders_[lane], batch->split % shape_.tasks());
  }
  for (auto& entry : held_) {
    std::erase_if(entry.second, [&](const HeldTask& one) {
      return due.erase({entry.first, one.task}) == 0;
    });
  }
  for (const auto& [worker, task] : due) held_[worker].push_back({task, make_assignment_(task)});
}

void LaneScheduler::Balance(std::span<const AvailableWorker> workers) {
  if (workers.empty()) return;
  std::map<MemberId, int> lanes;
  for (const MemberId holder : holders_) ++lanes[holder];
  // The batches that a worker computes one after another in a step, given `more` lanes.
  const auto batches_with = [&](int more) {
    return [&lanes, more](const AvailableWorker& worker) {
      return DivideUp(lanes[worker.id] + more, worker.threads);
    };
  };
  while (true) {
    const AvailableWorker& idlest =
        *std::ranges::min_element(workers, {}, [&](const AvailableWorker& worker) {
          return std::pair(batches_with(1)(worker), lanes[worker.id]);
        });
    MemberId from = 0;
    if (lanes[0] == 0) {
      const AvailableWorker& busiest = *std::ranges::max_element(workers, {}, batches_with(0));
      if (batches_with(1)(idlest) >= batches_with(0)(busiest)) return;
      from = busiest.id;
    }
    *std::ranges::find(holders_, from) = idlest.id;
    --lanes[from];
    ++lanes[idlest.id];
  }
}

int LaneScheduler::Release(MemberId worker) {
  std::ranges::replace(holders_, worker, MemberId{0});
  const auto returned = static_cast<int>(HeldBy(worker).size());
  held_.erase(worker);
  return returned;
}

int LaneScheduler::running() const {
  size_t total = 0;
  for (const auto& [worker, held] : held_) total += held.size();
  return static_cast<int>(total);
}

}  // namespace shoal
