#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "lib/base/ids.h"
#include "lib/data/sources/task_reader.h"
#include "lib/evaluation/evaluation_pass.h"
#include "proto/control.pb.h"

namespace shoal {

// An assignment, and what has been made of it so far. Only the thread that has taken it uses it.
struct AssignmentState {
  pb::Assignment assignment;
  // The evaluation points into these, and any thread may go on with it.
  std::shared_ptr<const pb::Setup> setup;
  std::shared_ptr<const Catalog> catalog;
  std::optional<TaskRecords> records;
  std::optional<EvaluationPass> evaluation;  // It has taken the records.
};

// One batch of an assignment, or the whole of one that has no batches.
struct WorkItem {
  const pb::Assignment& assignment() const { return state->assignment; }
  Serial id() const { return assignment().id(); }

  // The exact version to pull, if there is one.
  std::optional<int64_t> version() const;

  bool operator==(const WorkItem&) const = default;

  std::shared_ptr<AssignmentState> state;
  int batch = 0;
};

// The items that one thread takes at once, and that share their calls: a task's next batches, or in
// sync mode those of several lanes in one step.
using WorkGroup = std::vector<WorkItem>;

struct WorkOutcome {
  int next = 0;  // The batch to go on with: a later one, the same again, or an earlier one.
  std::optional<pb::TaskResult> result;  // Instead, if the assignment is finished.
  pb::WorkerReport::Totals totals;
  int64_t version = 0;  // That the batch was computed from.
};

// Up to `count` items of an async task, from `first` on.
WorkGroup BatchesFrom(const WorkItem& first, size_t count);

// A worker's assignments: how far each has got, and which is to be worked on next. Pure.
class AssignmentQueue {
 public:
  // Takes on new assignments, and forgets those that the orders no longer list.
  void Update(const pb::WorkerOrders& orders);

  // Null while some partition has no owner.
  std::shared_ptr<const pb::Routes> routes() const;

  // In async mode, how many other batches are trained at the same time as each one.
  int lag() const { return lag_; }

  // The most urgent work that no thread is doing, in a group of at most `most_items`. It is the
  // caller's until Finish(). Lanes are shared out among so many threads.
  WorkGroup Take(size_t threads, size_t most_items = SIZE_MAX);

  // With an outcome for each item. Returns whether the master should hear of it at once.
  bool Finish(const WorkGroup& group, std::vector<WorkOutcome> outcomes);

  // False once an assignment is withdrawn. Also false, until the group has a gradient to lose, if a
  // lane of an earlier step lies idle: waiting for this group's version could be waiting for
  // ourselves.
  bool IsWorthwhile(const WorkGroup& group, bool has_gradient) const;

  // Nothing has come of the group, which is to be taken again.
  void PutBack(const WorkGroup& group);

  // The group is not taken again, and the failure lasts as long as the orders list any of it.
  void Fail(const WorkGroup& group, pb::Failure failure);
  std::optional<pb::Failure> failure() const;

  void Describe(pb::WorkerReport& report) const;

 private:
  struct Entry {
    bool idle() const { return !taken && !result; }

    // Lower is more urgent. What a stream has already read is not held up by its source's outage.
    auto Urgency() const { return std::pair(is_put_back, next.version()); }

    WorkItem next;
    bool is_put_back = false;
    bool taken = false;
    int stale_in_a_row = 0;
    std::optional<pb::TaskResult> result;
    std::optional<pb::Failure> failure;
  };

  bool Finish(const WorkItem& item, WorkOutcome outcome);

  std::map<Serial, Entry> entries_;
  size_t batches_per_call_ = 1;
  int lag_ = 0;
  std::shared_ptr<const pb::Routes> routes_ = std::make_shared<pb::Routes>();
  pb::WorkerReport::Totals totals_;
};

}  // namespace shoal
