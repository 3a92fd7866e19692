#include "master/lane_dealer.h"

#include <algorithm>
#include <set>

namespace shoal {

LaneDealer::LaneDealer(const EpochShape& shape, int64_t until, Issue issue)
    : shape_(shape), until_(until), issue_(std::move(issue)), holders_(shape.lanes()) {}

void LaneDealer::Deal(std::span<const Seat> seats, absl::Time /*now*/) {
  Balance(seats);
  std::set<std::pair<MemberId, int64_t>> due;
  for (int lane = 0; lane < shape_.lanes() && version_.value_or(until_) < until_; ++lane) {
    const std::optional<BatchId> batch = shape_.BatchAt(*version_, lane);
    if (holders_[lane] != 0 && batch) due.emplace(holders_[lane], batch->split % shape_.tasks());
  }
  for (auto& entry : grants_) {
    std::erase_if(entry.second, [&](const Grant& grant) {
      return due.erase({entry.first, grant.task}) == 0;
    });
  }
  for (const auto& [worker, task] : due) grants_[worker].push_back({task, issue_(task)});
}

void LaneDealer::Balance(std::span<const Seat> seats) {
  if (seats.empty()) return;
  std::map<MemberId, int> lanes;
  for (const MemberId holder : holders_) ++lanes[holder];
  // The batches that a seat computes one after another in a step, given `more` lanes.
  const auto rounds_with = [&](int more) {
    return [&lanes, more](const Seat& seat) {
      return DivideUp(lanes[seat.worker] + more, seat.threads);
    };
  };
  while (true) {
    const Seat& idlest = *std::ranges::min_element(seats, {}, [&](const Seat& seat) {
      return std::pair(rounds_with(1)(seat), lanes[seat.worker]);
    });
    MemberId from = 0;
    if (lanes[0] == 0) {
      const Seat& busiest = *std::ranges::max_element(seats, {}, rounds_with(0));
      if (rounds_with(1)(idlest) >= rounds_with(0)(busiest)) return;
      from = busiest.worker;
    }
    *std::ranges::find(holders_, from) = idlest.worker;
    --lanes[from];
    ++lanes[idlest.worker];
  }
}

int LaneDealer::Release(MemberId worker) {
  std::ranges::replace(holders_, worker, MemberId{0});
  const auto returned = static_cast<int>(GrantsOf(worker).size());
  grants_.erase(worker);
  return returned;
}

int LaneDealer::running() const {
  size_t total = 0;
  for (const auto& [worker, grants] : grants_) total += grants.size();
  return static_cast<int>(total);
}

}  // namespace shoal
