#include "master/task_queue.h"

#include <algorithm>

namespace shoal {
namespace {

constexpr size_t kMostHolders = 3;
constexpr absl::Duration kSoonestOverdue = absl::Milliseconds(200);
constexpr absl::Duration kFirstGuess = absl::Seconds(1);

}  // namespace

void TaskQueue::Deal(std::span<const Seat> seats, absl::Time now) {
  std::erase_if(unconfirmed_, [&](const auto& entry) {
    return entry.second <= now && returned_.insert(entry.first).second;
  });
  for (const Seat& seat : seats) {
    std::vector<Grant>& grants = grants_[seat.worker];
    while (std::ssize(grants) < seat.threads) {
      const std::optional<int64_t> task = PickFor(seat.worker, now);
      if (!task) break;
      Running& running = running_[*task];
      running.holders.push_back(seat.worker);
      running.dealt_at = now;
      running.struggling = false;
      grants.push_back({*task, issue_(*task)});
    }
  }
}

std::optional<int64_t> TaskQueue::PickFor(MemberId worker, absl::Time now) {
  const absl::Time overdue =
      now - std::max(kSoonestOverdue, 2 * usual_duration_.value_or(kFirstGuess));
  std::optional<int64_t> late;
  for (const auto& [task, running] : running_) {
    if (running.holders.size() >= kMostHolders || std::ranges::count(running.holders, worker) > 0)
      continue;
    if (running.struggling && running.holders.size() == 1) return task;
    if (!late && running.dealt_at <= overdue) late = task;
  }
  const bool has_room = std::ssize(running_) < most_running_;
  if (has_room && !returned_.empty()) return returned_.extract(returned_.begin()).value();
  while (has_room && first_undealt_ < std::ssize(done_)) {
    if (const int64_t task = first_undealt_++; !done_[task]) return task;
  }
  return doubles_up_ ? late : std::nullopt;
}

int TaskQueue::Release(MemberId worker) {
  int returned = 0;
  for (const Grant& grant : GrantsOf(worker)) {
    std::vector<MemberId>& holders = running_.at(grant.task).holders;
    std::erase(holders, worker);
    if (!holders.empty()) continue;
    running_.erase(grant.task);
    returned_.insert(grant.task);
    ++returned;
  }
  grants_.erase(worker);
  return returned;
}

std::optional<int64_t> TaskQueue::Finish(MemberId worker, Serial assignment, absl::Time now,
                                         absl::Time doubt_at) {
  const std::optional<int64_t> task = TaskOf(worker, assignment);
  if (!task) return std::nullopt;
  const absl::Duration took = now - running_.at(*task).dealt_at;
  usual_duration_ = (3 * usual_duration_.value_or(took) + took) / 4;
  TakeFromAll(*task);
  unconfirmed_[*task] = doubt_at;
  return task;
}

void TaskQueue::MarkStruggling(MemberId worker, Serial assignment) {
  if (const auto task = TaskOf(worker, assignment)) running_.at(*task).struggling = true;
}

void TaskQueue::MarkDone(int64_t task) {
  if (done_[task]) return;
  done_[task] = true;
  ++done_count_;
  TakeFromAll(task);
  returned_.erase(task);
  unconfirmed_.erase(task);
}

std::optional<int64_t> TaskQueue::TaskOf(MemberId worker, Serial assignment) const {
  for (const Grant& grant : GrantsOf(worker)) {
    if (grant.assignment.id() == assignment) return grant.task;
  }
  return std::nullopt;
}

void TaskQueue::TakeFromAll(int64_t task) {
  const auto running = running_.extract(task);
  if (!running) return;
  for (const MemberId holder : running.mapped().holders) {
    std::erase_if(grants_[holder], [&](const Grant& grant) { return grant.task == task; });
  }
}

}  // namespace shoal
