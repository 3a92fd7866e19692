#include "master/workload/stream/training.h"

#include "lib/base/random.h"
#include "lib/model/damping.h"
#include "lib/stream/portion.h"
#include "master/workload/lane_scheduler.h"

namespace shoal {
namespace {

pb::Assignment AssignSplit(JobState& job, const pb::Portion& portion, BatchId first) {
  pb::Assignment assignment;
  assignment.set_id(job.serials.Next());
  pb::Assignment::Train& train = *assignment.mutable_train();
  *train.mutable_data() = DataOf(job.spec(), portion, first.split);
  *train.mutable_portion() = portion.cut();
  *train.mutable_batch() = first.ToProto();
  train.set_batches(
      EpochShape(portion.cut().shape()).BatchesIn(first.split - portion.cut().first_split()));
  train.set_seed(SubSeed(job.spec().training().seed(), Purpose::kBatch, first.split));
  return assignment;
}

// Splits are dealt in order, each to one thread. As in an epoch, the ledgers say which are done.
class AsyncStreamTraining final : public StreamTraining {
 public:
  explicit AsyncStreamTraining(JobState& job)
      : job_(job), queue_(0, [this](int64_t split) {
          const auto& portions = job_.committed.stream().portions();
          return AssignSplit(job_, *std::ranges::upper_bound(portions, split, {}, EndSplitOf),
                             {split, ledger_.NextIn(split)});
        }) {}

  void Follow() override {
    // A young model has had no time to recover from taking most of its steps at once.
    constexpr int64_t kFewestStepsForEach = 12;
    const pb::StreamState& stream = job_.committed.stream();
    first_ =
        stream.portions().empty() ? stream.next_split() : stream.portions(0).cut().first_split();
    end_ = stream.next_split();
    queue_.Cover(first_, end_);
    if (AllowsForLag(job_.spec(), job_.committed.blueprint().layout()))
      most_at_once_ = std::max<int64_t>(1, stream.next_version() / kFewestStepsForEach);
    queue_.LimitRunning(most_at_once_);
  }

  Scheduler& scheduler() override { return queue_; }
  int64_t concurrent_tasks() const override {
    return std::clamp<int64_t>(queue_.undone(), 1, most_at_once_);
  }

  void OnReport(const Member& worker, absl::Time now) override {
    for (const pb::TaskResult& result : worker.report.worker().results())
      queue_.Finish(worker.id(), result.assignment(), now, now + LeaseOf(job_.spec()));
    for (const Serial assignment : worker.report.worker().struggling())
      queue_.MarkStruggling(worker.id(), assignment);
  }

  void OnProgress(const Ledger& ledger, int64_t /*committed_version*/) override {
    const int64_t from = std::max(first_, ledger_.finished_below());
    ledger_ = ledger;
    for (int64_t split = from; split < std::min(end_, ledger.untouched_from()); ++split) {
      if (ledger.NextIn(split) == Ledger::kFinished) queue_.MarkDone(split);
    }
  }

 private:
  JobState& job_;
  TaskQueue queue_;
  Ledger ledger_;
  int64_t first_ = 0;
  int64_t end_ = 0;
  int64_t most_at_once_ = INT64_MAX;
};

// Portion follows portion, each like an epoch of its own. So the steps depend on nothing but the
// portions, and not on when those came.
class SyncStreamTraining final : public StreamTraining {
 public:
  explicit SyncStreamTraining(JobState& job) : job_(job) {}

  void Follow() override {
    if (!version_) return;
    if (lanes_ && *version_ >= EndVersionOf(portion_)) lanes_.reset();
    const auto& portions = job_.committed.stream().portions();
    const auto due = std::ranges::upper_bound(portions, *version_, {}, EndVersionOf);
    if (!lanes_ && due != portions.end() && due->cut().first_version() <= *version_) {
      portion_ = *due;
      const EpochShape shape(portion_.cut().shape());
      lanes_.emplace(shape, shape.VersionAfter(1), [this](int64_t task) { return Assign(task); });
    }
    if (lanes_) lanes_->SetVersion(step());
  }

  Scheduler& scheduler() override { return lanes_ ? static_cast<Scheduler&>(*lanes_) : nothing_; }

  void OnProgress(const Ledger& /*ledger*/, int64_t committed_version) override {
    version_ = committed_version;
    Follow();
  }

 private:
  int64_t step() const { return version_.value() - portion_.cut().first_version(); }

  pb::Assignment Assign(int64_t task) const {
    const EpochShape shape(portion_.cut().shape());
    const int next = shape.BatchAt(step(), shape.LaneOf(task)).value().index;
    pb::Assignment assignment =
        AssignSplit(job_, portion_, {portion_.cut().first_split() + task, next});
    assignment.mutable_train()->set_first_version(version_.value() - next);
    return assignment;
  }

  JobState& job_;
  std::optional<int64_t> version_;  // Whose step is next.
  pb::Portion portion_;
  std::optional<LaneScheduler> lanes_;
  TaskQueue nothing_{0, nullptr};
};

}  // namespace

std::unique_ptr<StreamTraining> StreamTraining::For(JobState& job) {
  if (IsSync(job.spec())) return std::make_unique<SyncStreamTraining>(job);
  return std::make_unique<AsyncStreamTraining>(job);
}

}  // namespace shoal
