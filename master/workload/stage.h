#pragma once

#include "lib/store/ledger.h"
#include "master/membership/membership.h"
#include "master/workload/scheduler.h"
#include "master/workload/task_queue.h"

namespace shoal {

// The tasks that a job's workers are to do at present, such as indexing its files or training an
// epoch. A stage says what its tasks are and follows their progress. Pure.
class Stage {
 public:
  Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  virtual Scheduler& scheduler() = 0;

  virtual void OnReport(const Member& /*worker*/, absl::Time /*now*/) {}

  // Gives what all partitions have absorbed and, in sync mode, the version whose step is next. Once
  // there are partitions, no task is scheduled before this is known.
  virtual void OnProgress(const Ledger& /*ledger*/, int64_t /*committed_version*/) {}

  // Whether the tasks change the model.
  virtual bool trains() const { return false; }

  // How many tasks can send gradients that make each other's stale.
  virtual int64_t concurrent_tasks() const { return 1; }
};

// A stage whose tasks each send one result to the master. Only a task's first result counts.
class GatheringStage : public Stage {
 public:
  Scheduler& scheduler() final { return queue_; }
  void OnReport(const Member& worker, absl::Time now) final;

  bool finished() const { return queue_.all_done(); }

 protected:
  GatheringStage(int64_t tasks, SerialSource& serials);

  TaskQueue& queue() { return queue_; }

 private:
  virtual void Describe(int64_t task, pb::Assignment& assignment) const = 0;
  virtual void OnResult(int64_t task, const pb::TaskResult& result) = 0;

  TaskQueue queue_;
};

}  // namespace shoal
