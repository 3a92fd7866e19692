#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include <deque>
#include "master/workload/scheduler.h"

namespace shoal {

// Assigns tasks in order, one for each thread. Once none is waiting, a task that is overdue also
// goes to a second worker, so that a slow or frozen one does not hold everyone up.
class TaskQueue final : public Scheduler {
 public:
  TaskQueue(int64_t tasks, MakeAssignment make_assignment)
      : make_assignment_(std::move(make_assignment)), done_(tasks) {}

  // For tasks that keep coming: adds those below `end`, and counts all below `first` as done.
  void Cover(int64_t first, int64_t end);

  void Schedule(std::span<const AvailableWorker> workers, absl::Time now) override;
  int Release(MemberId worker) override;
  int running() const override { return static_cast<int>(running_.size()); }

  // A worker says that it has finished an assignment. Unless that is void, this takes the task from
  // all who hold it and returns it. Without MarkDone(), the task is assigned again at `retry_at`.
  std::optional<int64_t> Finish(MemberId worker, Serial assignment, absl::Time now,
                                absl::Time retry_at);

  // Has the task assigned to a second worker before any that is waiting.
  void MarkStruggling(MemberId worker, Serial assignment);

  void MarkDone(int64_t task);
  void Reopen(int64_t task);  // It must be done.
  bool IsDone(int64_t task) const { return task < first_ || done_[task - first_]; }
  int64_t undone() const { return std::ssize(done_) - done_count_; }
  bool all_done() const { return undone() == 0; }

  // No further task is begun while so many are running.
  void LimitRunning(int64_t most) { most_running_ = most; }

  // With its tasks a worker is told the data of others, so that it can fetch that meanwhile. Those
  // are kept for it, until no other task is waiting.
  void AnnounceUpcoming(std::function<pb::TaskData(int64_t task)> data_of) {
    data_of_ = std::move(data_of);
  }

  // No task is ever overdue. This suits tasks whose lengths say nothing of each other.
  void NeverDuplicate() { duplicates_ = false; }

 private:
  struct Running {
    std::vector<MemberId> holders;
    absl::Time assigned_at;  // To the latest of them.
    bool struggling = false;
  };

  std::optional<int64_t> TaskOf(MemberId worker, Serial assignment) const;
  std::optional<int64_t> PickFor(MemberId worker, absl::Time now);
  std::optional<int64_t> TakeWaiting(MemberId worker);
  std::optional<int64_t> TakeUnassigned();
  void Announce(MemberId worker, pb::Assignment& assignment);
  void TakeFromAll(int64_t task);

  const MakeAssignment make_assignment_;
  std::function<pb::TaskData(int64_t task)> data_of_;
  int64_t first_ = 0;
  std::deque<bool> done_;  // From `first_` on.
  int64_t done_count_ = 0;

  // A task that is not done is in exactly one of these five.
  int64_t first_unassigned_ = 0;
  std::map<int64_t, MemberId> announced_;
  std::set<int64_t> returned_;
  std::map<int64_t, Running> running_;
  std::map<int64_t, absl::Time> unconfirmed_;

  std::optional<absl::Duration> usual_duration_;
  bool duplicates_ = true;
  int64_t most_running_ = INT64_MAX;
};

}  // namespace shoal
