#include "master/stage.h"

#include "lib/data/sources/dataset.h"

namespace shoal {
namespace {

// Calls take(task, result) for each result that is the first of its task.
template <typename Take>
void TakeResults(TaskQueue& queue, const Member& worker, absl::Time now, Take take) {
  for (const pb::TaskResult& result : worker.report.worker().results()) {
    if (const auto task = queue.Finish(worker.id(), result.assignment(), now, now)) {
      queue.MarkDone(*task);
      take(*task, result);
    }
  }
}

}  // namespace

IndexingStage::IndexingStage(const pb::Manifest& manifest, SerialSource& serials)
    : queue_(manifest.files_size(), [this, &serials](int64_t task) {
        pb::Assignment assignment;
        assignment.set_id(serials.Next());
        *assignment.mutable_index() = index_.files(static_cast<int>(task)).file();
        return assignment;
      }) {
  queue_.NeverDoubleUp();
  is_indexed_.resize(manifest.files_size());
  for (const pb::DataFile& file : manifest.files()) *index_.add_files()->mutable_file() = file;
}

void IndexingStage::OnReport(const Member& worker, absl::Time now) {
  TakeResults(queue_, worker, now, [&](int64_t task, const pb::TaskResult& result) {
    *index_.mutable_files(static_cast<int>(task)) = result.index();
    is_indexed_[task] = true;
  });
  for (; merged_ < index_.files_size() && is_indexed_[merged_]; ++merged_)
    scales_.TakeFrom(*index_.mutable_files(merged_));
}

// The first file with records to train on speaks for the scales of all.
pb::DataIndex IndexingStage::TakeIndex() {
  const auto first = std::ranges::find_if(*index_.mutable_files(), [](const pb::FileIndex& file) {
    return !file.file().for_evaluation() && file.records() > 0;
  });
  if (first != index_.mutable_files()->end()) scales_.WriteTo(*first);
  return std::move(index_);
}

DeclaringStage::DeclaringStage(const pb::Statistics& statistics, SerialSource& serials)
    : queue_(1, [statistics, &serials](int64_t /*task*/) {
        pb::Assignment assignment;
        assignment.set_id(serials.Next());
        *assignment.mutable_declare() = statistics;
        return assignment;
      }) {}

void DeclaringStage::OnReport(const Member& worker, absl::Time now) {
  TakeResults(queue_, worker, now,
              [&](int64_t /*task*/, const pb::TaskResult& result) { layout_ = result.layout(); });
}

TrainingStage::TrainingStage(const TaskPlan& plan, int64_t until, SerialSource& serials,
                             absl::Duration doubt_after)
    : plan_(plan),
      shape_(plan.shape()),
      until_(until),
      epoch_(static_cast<int>((until - 1) / shape_.VersionAfter(1))),
      first_split_(shape_.FirstSplitOf(epoch_)),
      doubt_after_(doubt_after) {
  const Issue issue = [this, &serials](int64_t task) { return Assign(task, serials.Next()); };
  if (shape_.sync()) {
    dealer_.reset(lanes_ = new LaneDealer(shape_, until, issue));
  } else {
    while (tasks_ < shape_.tasks() && BatchesDue(tasks_) > 0) ++tasks_;
    dealer_.reset(queue_ = new TaskQueue(tasks_, issue));
  }
}

void TrainingStage::OnReport(const Member& worker, absl::Time now) {
  if (queue_ == nullptr) return;
  for (const pb::TaskResult& result : worker.report.worker().results()) {
    queue_->Finish(worker.id(), result.assignment(), now, now + doubt_after_);
  }
  for (const Serial assignment : worker.report.worker().struggling()) {
    queue_->MarkStruggling(worker.id(), assignment);
  }
}

void TrainingStage::OnProgress(const Ledger& common, int64_t committed_version) {
  const int64_t from = std::max<int64_t>(0, common_.finished_below() - first_split_);
  common_ = common;
  version_ = committed_version;
  if (lanes_ != nullptr) return lanes_->SetVersion(committed_version);
  if (queue_->all_done()) return;
  const int64_t to = std::min(tasks_, common.untouched_from() - first_split_);
  for (int64_t task = from; task < to; ++task) {
    if (common.NextIn(first_split_ + task) >= BatchesDue(task)) queue_->MarkDone(task);
  }
}

int64_t TrainingStage::LimitTasksAtOnce(int64_t most) {
  if (queue_ != nullptr) queue_->LimitRunning(most);
  return std::min(tasks_, most);
}

int TrainingStage::BatchesDue(int64_t task) const {
  const int64_t left = until_ - shape_.VersionAfter(epoch_) - shape_.BatchesBefore(task);
  return static_cast<int>(std::min<int64_t>(left, shape_.BatchesIn(task)));
}

pb::Assignment TrainingStage::Assign(int64_t task, Serial id) const {
  pb::Assignment assignment;
  assignment.set_id(id);
  pb::Assignment::Train& train = *assignment.mutable_train();
  *train.mutable_data() = plan_.TrainTask(epoch_, task);
  train.set_epoch(epoch_);
  train.set_seed(plan_.SeedOfBatches(epoch_, task));
  BatchId first{first_split_ + task, common_.NextIn(first_split_ + task)};
  if (shape_.sync()) {
    first = shape_.BatchAt(version_, shape_.LaneOf(task)).value_or(first);
    train.set_first_version(version_ - first.index);
    train.set_batches(static_cast<int>(
        std::min<int64_t>(shape_.BatchesIn(task), until_ - train.first_version())));
  } else {
    train.set_batches(BatchesDue(task));
  }
  *train.mutable_batch() = first.ToProto();
  return assignment;
}

EvaluationStage::EvaluationStage(const TaskPlan& plan, const Objective& objective, int64_t version,
                                 SerialSource& serials)
    : queue_(plan.evaluation_tasks(),
             [&plan, version, &serials](int64_t number) {
               pb::Assignment assignment;
               assignment.set_id(serials.Next());
               *assignment.mutable_evaluate()->mutable_data() = plan.EvaluationTask(number);
               assignment.mutable_evaluate()->set_version(version);
               return assignment;
             }),
      tally_(objective) {}

void EvaluationStage::OnReport(const Member& worker, absl::Time now) {
  TakeResults(queue_, worker, now,
              [&](int64_t task, const pb::TaskResult& result) { early_[task] = result.tally(); });
  while (const auto next = early_.extract(merged_)) {
    tally_.Merge(next.mapped());
    ++merged_;
  }
}

std::string DescribeWork(const pb::Assignment& assignment) {
  if (assignment.has_declare()) return "nothing, and only makes the model";
  if (assignment.has_index()) return assignment.index().path();
  return DescribeLines(assignment.has_train() ? assignment.train().data()
                                              : assignment.evaluate().data());
}

}  // namespace shoal
