#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "master/dealer.h"

namespace shoal {

// Deals tasks in order, one for each thread. Once none is waiting, a task that is overdue also goes
// to a second worker, so a slow or frozen holder does not hold everyone up.
class TaskQueue final : public Dealer {
 public:
  TaskQueue(int64_t tasks, Issue issue) : issue_(std::move(issue)), done_(tasks) {}

  void Deal(std::span<const Seat> seats, absl::Time now) override;
  int Release(MemberId worker) override;
  int running() const override { return static_cast<int>(running_.size()); }

  // Its holder says that an assignment is finished. Takes the task from all who hold it and
  // returns it, unless the assignment is void. Without MarkDone(), it is dealt again at `doubt_at`.
  std::optional<int64_t> Finish(MemberId worker, Serial assignment, absl::Time now,
                                absl::Time doubt_at);

  // Has the task dealt to a second worker before any that is waiting.
  void MarkStruggling(MemberId worker, Serial assignment);

  void MarkDone(int64_t task);
  int64_t done() const { return done_count_; }
  bool all_done() const { return done_count_ == std::ssize(done_); }

  // No further task is begun while so many are running.
  void LimitRunning(int64_t most) { most_running_ = most; }

  // For tasks whose lengths say nothing of each other, so that none is ever overdue.
  void NeverDoubleUp() { doubles_up_ = false; }

 private:
  struct Running {
    std::vector<MemberId> holders;
    absl::Time dealt_at;  // To the latest of them.
    bool struggling = false;
  };

  std::optional<int64_t> TaskOf(MemberId worker, Serial assignment) const;
  std::optional<int64_t> PickFor(MemberId worker, absl::Time now);
  void TakeFromAll(int64_t task);

  const Issue issue_;
  std::vector<bool> done_;
  int64_t done_count_ = 0;

  // A task that is not done is in exactly one of these four.
  int64_t first_undealt_ = 0;
  std::set<int64_t> returned_;
  std::map<int64_t, Running> running_;
  std::map<int64_t, absl::Time> unconfirmed_;

  std::optional<absl::Duration> usual_duration_;
  bool doubles_up_ = true;
  int64_t most_running_ = INT64_MAX;
};

}  // namespace shoal
