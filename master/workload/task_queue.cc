#include "master/workload/task_queue.h"

#include <algorithm>

namespace shoal {
namespace {

constexpr size_t kMostHolders = 3;
constexpr absl::Duration kSoonestOverdue = absl::Milliseconds(200);
constexpr absl::Duration kFirstGuess = absl::Seconds(1);

}  // namespace

void TaskQueue::Cover(int64_t first, int64_t end) {
  for (; first_ < first && !done_.empty(); ++first_, --done_count_) {
    MarkDone(first_);
    done_.pop_front();
  }
  first_ = std::max(first_, first);
  first_unassigned_ = std::max(first_unassigned_, first_);
  done_.resize(std::max(std::ssize(done_), end - first_));
}

void TaskQueue::Schedule(std::span<const AvailableWorker> workers, absl::Time now) {
  std::erase_if(unconfirmed_, [&](const auto& entry) {
    return entry.second <= now && returned_.insert(entry.first).second;
  });
  for (const AvailableWorker& worker : workers) {
    std::vector<HeldTask>& held = held_[worker.id];
    while (std::ssize(held) < worker.threads) {
      const std::optional<int64_t> task = PickFor(worker.id, now);
      if (!task) break;
      Running& running = running_[*task];
      running.holders.push_back(worker.id);
      running.assigned_at = now;
      running.struggling = false;
      held.push_back({*task, make_assignment_(*task)});
      if (data_of_) Announce(worker.id, held.back().assignment);
    }
  }
}

void TaskQueue::Announce(MemberId worker, pb::Assignment& assignment) {
  auto count = std::ranges::count(announced_, worker, [](const auto& one) { return one.second; });
  for (; count < kTasksAhead * std::ssize(held_[worker]); ++count) {
    const std::optional<int64_t> task = TakeUnassigned();
    if (!task) return;
    announced_[*task] = worker;
    *assignment.add_upcoming() = data_of_(*task);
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
    if (!late && running.assigned_at <= overdue) late = task;
  }
  if (std::ssize(running_) < most_running_) {
    if (const std::optional<int64_t> task = TakeWaiting(worker)) return task;
  }
  return duplicates_ ? late : std::nullopt;
}

std::optional<int64_t> TaskQueue::TakeWaiting(MemberId worker) {
  const auto own =
      std::ranges::find(announced_, worker, [](const auto& one) { return one.second; });
  if (own != announced_.end()) return announced_.extract(own).key();
  if (const std::optional<int64_t> task = TakeUnassigned()) return task;
  if (announced_.empty()) return std::nullopt;
  return announced_.extract(announced_.begin()).key();
}

std::optional<int64_t> TaskQueue::TakeUnassigned() {
  if (!returned_.empty()) return returned_.extract(returned_.begin()).value();
  while (first_unassigned_ < first_ + std::ssize(done_)) {
    if (const int64_t task = first_unassigned_++; !IsDone(task)) return task;
  }
  return std::nullopt;
}

int TaskQueue::Release(MemberId worker) {
  int returned = 0;
  for (const HeldTask& one : HeldBy(worker)) {
    std::vector<MemberId>& holders = running_.at(one.task).holders;
    std::erase(holders, worker);
    if (!holders.empty()) continue;
    running_.erase(one.task);
    returned_.insert(one.task);
    ++returned;
  }
  held_.erase(worker);
  std::erase_if(announced_, [&](const auto& one) {
    return one.second == worker && returned_.insert(one.first).second;
  });
  return returned;
}

std::optional<int64_t> TaskQueue::Finish(MemberId worker, Serial assignment, absl::Time now,
                                         absl::Time retry_at) {
  const std::optional<int64_t> task = TaskOf(worker, assignment);
  if (!task) return std::nullopt;
  const absl::Duration took = now - running_.at(*task).assigned_at;
  usual_duration_ = (3 * usual_duration_.value_or(took) + took) / 4;
  TakeFromAll(*task);
  unconfirmed_[*task] = retry_at;
  return task;
}

void TaskQueue::MarkStruggling(MemberId worker, Serial assignment) {
  if (const auto task = TaskOf(worker, assignment)) running_.at(*task).struggling = true;
}

void TaskQueue::MarkDone(int64_t task) {
  if (IsDone(task)) return;
  done_[task - first_] = true;
  ++done_count_;
  TakeFromAll(task);
  returned_.erase(task);
  announced_.erase(task);
  unconfirmed_.erase(task);
}

void TaskQueue::Reopen(int64_t task) {
  done_[task - first_] = false;
  --done_count_;
  returned_.insert(task);
}

std::optional<int64_t> TaskQueue::TaskOf(MemberId worker, Serial assignment) const {
  for (const HeldTask& one : HeldBy(worker)) {
    if (one.assignment.id() == assignment) return one.task;
  }
  return std::nullopt;
}

void TaskQueue::TakeFromAll(int64_t task) {
  const auto running = running_.extract(task);
  if (!running) return;
  for (const MemberId holder : running.mapped().holders) {
    std::erase_if(held_[holder], [&](const HeldTask& one) { return one.task == task; });
  }
}

}  // namespace shoal
