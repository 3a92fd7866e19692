#include "master/workload/epochs/training.h"

#include <algorithm>

#include "lib/checkpoint/milestones.h"
#include "lib/model/settings.h"
#include "lib/spec/spec.h"
#include "master/workload/lane_scheduler.h"

namespace shoal {
namespace {

// The part of one epoch that comes before a milestone.
struct TrainingRange {
  TrainingRange(const TaskPlan& task_plan, const pb::CommitRecord& commit_record)
      : plan(task_plan),
        shape(plan.shape()),
        until(NextMilestone(commit_record)),
        rate_cuts(commit_record.plateau().cuts()),
        epoch(static_cast<int>((until - 1) / shape.VersionAfter(1))),
        first_split(shape.FirstSplitOf(epoch)) {}

  // Returns an assignment of a task's batches from `first` up to, but without, `end`.
  pb::Assignment Assign(Serial id, int64_t task, int first, int64_t end) const {
    pb::Assignment assignment;
    assignment.set_id(id);
    pb::Assignment::Train& train = *assignment.mutable_train();
    *train.mutable_data() = plan.TrainTask(epoch, task);
    train.set_epoch(epoch);
    train.set_rate_cuts(rate_cuts);
    train.set_seed(plan.SeedOfBatches(epoch, task));
    *train.mutable_batch() = BatchId{first_split + task, first}.ToProto();
    train.set_batches(static_cast<int>(std::min<int64_t>(end, shape.BatchesIn(task))));
    return assignment;
  }

  const TaskPlan& plan;
  const EpochShape shape;
  const int64_t until;  // The version at the milestone.
  const int rate_cuts;
  const int epoch;
  const int64_t first_split;  // The split of the epoch's task 0.
};

// A job of a few steps has no time to recover from taking most of them at once.
int64_t MostTasksAtOnce(const pb::CommitRecord& commit_record) {
  constexpr int64_t kFewestStepsForEach = 12;
  if (!AllowsForLag(commit_record.job().spec(), commit_record.blueprint().layout()))
    return INT64_MAX;
  return std::max<int64_t>(1, LastMilestone(commit_record) / kFewestStepsForEach);
}

// Each thread trains a task at its own pace. The milestone stands for the epoch's first so many
// batches, task by task. What workers say they have trained is only a hint, and the ledgers decide.
class AsyncTrainingStage final : public Stage {
 public:
  AsyncTrainingStage(const TaskPlan& plan, const pb::CommitRecord& commit_record,
                     SerialSource& serials)
      : range_(plan, commit_record),
        tasks_(CountTasksDue()),
        most_at_once_(MostTasksAtOnce(commit_record)),
        trusts_hints_for_(LeaseOf(commit_record.job().spec())),
        queue_(tasks_, [this, &serials](int64_t task) {
          return range_.Assign(serials.Next(), task, NextIn(task), BatchesDue(task));
        }) {
    queue_.LimitRunning(most_at_once_);
    if (plan.reads_remotely()) {
      queue_.AnnounceUpcoming(
          [this](int64_t task) { return range_.plan.TrainTask(range_.epoch, task); });
    }
  }

  Scheduler& scheduler() override { return queue_; }
  bool trains() const override { return true; }
  int64_t concurrent_tasks() const override { return std::min(tasks_, most_at_once_); }

  void OnReport(const Member& worker, absl::Time now) override {
    for (const pb::TaskResult& result : worker.report.worker().results())
      queue_.Finish(worker.id(), result.assignment(), now, now + trusts_hints_for_);
    for (const Serial assignment : worker.report.worker().struggling())
      queue_.MarkStruggling(worker.id(), assignment);
  }

  void OnProgress(const Ledger& ledger, int64_t /*committed_version*/) override {
    const int64_t from = std::max<int64_t>(0, ledger_.finished_below() - range_.first_split);
    const int64_t to = std::min(tasks_, ledger.untouched_from() - range_.first_split);
    ledger_ = ledger;
    if (queue_.all_done()) return;
    for (int64_t task = from; task < to; ++task) {
      if (NextIn(task) >= BatchesDue(task)) queue_.MarkDone(task);
    }
  }

 private:
  int NextIn(int64_t task) const { return ledger_.NextIn(range_.first_split + task); }

  // How many of a task's batches come before the milestone.
  int64_t BatchesDue(int64_t task) const {
    const EpochShape& shape = range_.shape;
    const int64_t before = shape.VersionAfter(range_.epoch) + shape.BatchesBefore(task);
    return std::min<int64_t>(range_.until - before, shape.BatchesIn(task));
  }

  int64_t CountTasksDue() const {
    int64_t tasks = 0;
    while (tasks < range_.shape.tasks() && BatchesDue(tasks) > 0) ++tasks;
    return tasks;
  }

  const TrainingRange range_;
  const int64_t tasks_;
  const int64_t most_at_once_;
  const absl::Duration trusts_hints_for_;  // After that, a task that no ledger has is redone.
  Ledger ledger_;
  TaskQueue queue_;
};

// Each step takes one batch from every lane, so the version alone says what is to be trained.
class SyncTrainingStage final : public Stage {
 public:
  SyncTrainingStage(const TaskPlan& plan, const pb::CommitRecord& commit_record,
                    SerialSource& serials)
      : range_(plan, commit_record),
        lanes_(range_.shape, range_.until,
               [this, &serials](int64_t task) { return Assign(serials.Next(), task); }) {}

  Scheduler& scheduler() override { return lanes_; }
  bool trains() const override { return true; }

  void OnProgress(const Ledger& /*ledger*/, int64_t committed_version) override {
    version_ = committed_version;
    lanes_.SetVersion(committed_version);
  }

 private:
  pb::Assignment Assign(Serial id, int64_t task) const {
    const int next = range_.shape.BatchAt(version_, range_.shape.LaneOf(task)).value().index;
    const int64_t first_version = version_ - next;
    pb::Assignment assignment = range_.Assign(id, task, next, range_.until - first_version);
    assignment.mutable_train()->set_first_version(first_version);
    // The lane's task before this one, if it has one, has announced all but the farthest.
    const int lanes = range_.shape.lanes();
    for (int64_t ahead = task < lanes ? 1 : kTasksAhead; ahead <= kTasksAhead; ++ahead) {
      const int64_t later = task + ahead * lanes;
      if (range_.plan.reads_remotely() && later < range_.shape.tasks())
        *assignment.add_upcoming() = range_.plan.TrainTask(range_.epoch, later);
    }
    return assignment;
  }

  const TrainingRange range_;
  int64_t version_ = 0;
  LaneScheduler lanes_;
};

}  // namespace

std::unique_ptr<Stage> MakeTrainingStage(const TaskPlan& plan,
                                         const pb::CommitRecord& commit_record,
                                         SerialSource& serials) {
  if (plan.shape().sync()) return std::make_unique<SyncTrainingStage>(plan, commit_record, serials);
  return std::make_unique<AsyncTrainingStage>(plan, commit_record, serials);
}

}  // namespace shoal
