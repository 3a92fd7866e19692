#include "lib/data/sources/task_plan.h"

#include <algorithm>

#include <cmath>
#include "absl/strings/numbers.h"
#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/sources/batch_stream.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

constexpr int64_t kRunsPerTask = 32;
constexpr int64_t kRecordsPerEvaluationTask = 16384;
constexpr int64_t kRecordsPerLargeTask = 131072;

// Whole numbers go first, in their own order.
auto RankOfClass(const std::string& name) {
  int64_t number = 0;
  const bool is_number = absl::SimpleAtoi(name, &number);
  return std::tuple(!is_number, is_number ? number : 0, name);
}

// A batch is planned so long that batchSize of its records are expected to be kept.
pb::TrainingSpec WithPlannedBatches(const pb::JobSpec& spec, const Dataset& train) {
  constexpr double kLongestBatch = 1 << 20;
  pb::TrainingSpec training = spec.training();
  if (!spec.data().has_negative_sampling() || train.records() == 0) return training;
  const double left_out = (1 - spec.data().negative_sampling()) *
                          static_cast<double>(train.Negatives()) /
                          static_cast<double>(train.records());
  training.set_batch_size(static_cast<int>(
      std::min(kLongestBatch, std::round(training.batch_size() / (1 - left_out)))));
  return training;
}

}  // namespace

absl::StatusOr<std::unique_ptr<const TaskPlan>> TaskPlan::Create(const pb::JobSpec& spec,
                                                                 pb::DataIndex index,
                                                                 const pb::EpochShape& stored) {
  std::unique_ptr<TaskPlan> plan(new TaskPlan(spec, std::move(index)));
  const bool has_eval_files = !spec.data().eval().empty();
  SHOAL_RETURN_IF_ERROR(plan->CheckHoldout());
  if (plan->train_.records() == 0) return Invalid("spec.data.train: the files hold no records");
  if (has_eval_files && plan->eval_.records() == 0) {
    return Invalid("spec.data.eval: the files hold no records");
  }
  if (spec.data().has_eval_fraction() && (plan->held_out_ == 0 || plan->train_records() == 0)) {
    return Invalid("spec.data.evalFraction: %g of %s leaves none to %s",
                   spec.data().eval_fraction(), Counted(plan->train_.records(), "record"),
                   plan->held_out_ == 0 ? "evaluate on" : "train on");
  }
  int64_t bad = 0;
  for (const pb::FileIndex& file : plan->index_.files())
    SHOAL_RETURN_IF_ERROR(
        CheckBadRecords(bad += file.bad_records(), spec.data(), file.last_flaw()));
  SHOAL_RETURN_IF_ERROR(plan->train_.Check("spec.data.train", plan->features_));
  if (has_eval_files) SHOAL_RETURN_IF_ERROR(plan->eval_.Check("spec.data.eval", plan->features_));
  if (plan->features_.is_sparse() && plan->train_.Fields() == 0)
    return Invalid("spec.data.train: the records have labels and nothing else");
  for (int i = 0; i < std::ssize(plan->features_.label_columns()); ++i)
    SHOAL_RETURN_IF_ERROR(plan->CheckClasses(i));
  plan->shape_ = stored.tasks() > 0 ? EpochShape(stored)
                                    : EpochShape::For(plan->train_records(), plan->training_,
                                                      plan->ValuesInRecord());
  return plan;
}

// It goes by what the records hold and never by their bytes, so that all formats give the same
// plan.
std::optional<int64_t> TaskPlan::ValuesInRecord() const {
  const auto has_lists = [](const pb::FileIndex& file) { return !file.list_columns().empty(); };
  if (features_.is_sparse() || std::ranges::any_of(index_.files(), has_lists) ||
      std::ranges::any_of(features_.ids(), &Features::Ids::declares_lists))
    return std::nullopt;
  return features_.labels() + features_.numerics().size() + features_.ids().size();
}

TaskPlan::TaskPlan(const pb::JobSpec& spec, pb::DataIndex index)
    : features_(spec),
      index_(std::move(index)),
      train_(index_, /*for_evaluation=*/false),
      eval_(index_, /*for_evaluation=*/true),
      holdout_(spec),
      held_out_(holdout_.HeldBefore(train_.records())),
      reads_remotely_(std::ranges::any_of(index_.files(),
                                          [&](const pb::FileIndex& one) {
                                            return IsRemote(one.file().path()) ||
                                                   (one.file().has_copy() &&
                                                    IsRemote(spec.output()));
                                          })),
      training_(WithPlannedBatches(spec, train_)) {}

absl::Status TaskPlan::CheckHoldout() const {
  const pb::HoldoutSpec& holdout = features_.data().holdout();
  if (!features_.data().has_holdout() || (train_.records() == 0) == (eval_.records() == 0))
    return absl::OkStatus();
  return Invalid("spec.data.holdout: takes %s of the %s, by the column %s; change its %s",
                 eval_.records() == 0 ? "none" : "all",
                 Counted(train_.records() + eval_.records(), "record"), Quoted(holdout.column()),
                 holdout.has_from() ? "from" : "fraction");
}

absl::Status TaskPlan::CheckClasses(int label) const {
  const Features::Label& column = features_.label_columns()[label];
  if (column.task != pb::ModelSpec::multiclass) return absl::OkStatus();
  const std::string whose = features_.has_heads() ? " for " + column.field : "";
  Dataset::ClassCounts counts;
  train_.CountClasses(features_.rules(), label, counts);
  if (counts.size() == 1) {
    return Invalid("spec.data.train: has one class only%s, %s", whose,
                   Quoted(counts.begin()->second.first));
  }
  eval_.CountClasses(features_.rules(), label, counts);
  if (counts.size() <= kMostClasses) return absl::OkStatus();
  return Invalid("spec.data: has %s classes%s, and a model can have %s",
                 WithCommas(std::ssize(counts)), whose, WithCommas(kMostClasses));
}

pb::Statistics::Classes TaskPlan::FindClasses(int label) const {
  Dataset::ClassCounts counts;
  train_.CountClasses(features_.rules(), label, counts);
  std::vector<std::string> names = features_.label_columns()[label].classes;
  if (names.empty()) {
    Dataset::ClassCounts found = counts;
    eval_.CountClasses(features_.rules(), label, found);
    for (const auto& [key, one] : found) names.push_back(one.first);
    std::ranges::sort(names, {}, RankOfClass);
  }
  pb::Statistics::Classes classes;
  for (const std::string& name : names) {
    classes.add_names(name);
    // Half a record keeps the logit of a class that has none finite.
    classes.add_shares(
        std::max(0.5, static_cast<double>(counts[KeyOfClass(name, features_.rules())].second)) /
        static_cast<double>(train_.records()));
  }
  return classes;
}

pb::Statistics TaskPlan::Statistics() const {
  pb::Statistics statistics = train_.Statistics(features_);
  for (int i = 0; i < std::ssize(features_.label_columns()); ++i) {
    if (features_.label_columns()[i].task != pb::ModelSpec::multiclass) continue;
    const pb::Statistics::Classes classes = FindClasses(i);
    if (features_.has_heads()) {
      (*statistics.mutable_head_classes())[i] = classes;
    } else {
      *statistics.mutable_classes() = classes.names();
      *statistics.mutable_class_shares() = classes.shares();
    }
  }
  return statistics;
}

int64_t TaskPlan::RecordsUpTo(int64_t version) const {
  const EpochShape& cut = shape_;
  const int64_t begun = version % cut.VersionAfter(1);
  int64_t records = begun * std::max(1, cut.lanes()) * training_.batch_size();
  // The last task ends with the short batch, and in sync mode may end a step before the others.
  const int64_t last = cut.tasks() - 1;
  if (cut.sync() && begun > 0 &&
      cut.BatchAt(begun - 1, cut.LaneOf(last)) == BatchId{last, cut.BatchesIn(last) - 1}) {
    records -= cut.batches() * training_.batch_size() - train_records();
  }
  return version / cut.VersionAfter(1) * train_records() + records;
}

uint64_t TaskPlan::SeedOfBatches(int epoch, int64_t task) const {
  return SubSeed(training_.seed(), Purpose::kBatch, epoch, task);
}

pb::TaskData TaskPlan::TrainTask(int epoch, int64_t task) const {
  const EpochShape& cut = shape_;
  const int64_t begin = cut.BatchesBefore(task) * training_.batch_size();
  const int64_t end =
      std::min(train_records(), cut.BatchesBefore(task + 1) * training_.batch_size());
  pb::TaskData data;
  if (features_.data().has_negative_sampling()) {
    data.set_sampling_seed(SubSeed(training_.seed(), Purpose::kSampling, epoch));
    data.set_batch_records(training_.batch_size());
  }
  if (!features_.data().shuffle()) {
    AppendKept(begin, end, data);
    return data;
  }
  data.set_shuffle_seed(SubSeed(training_.seed(), Purpose::kRecordOrder, epoch, task));
  const uint64_t seed = SubSeed(training_.seed(), Purpose::kRunOrder, epoch);
  const int64_t run_length = DivideUp(train_records(), cut.tasks() * kRunsPerTask);
  const int64_t whole_runs = train_records() / run_length;  // What is left over stays last.
  for (int64_t position = begin; position < end;) {
    const int64_t slot = position / run_length;
    const auto run =
        slot < whole_runs ? static_cast<int64_t>(Permute(slot, whole_runs, seed)) : slot;
    const int64_t first = run * run_length + position % run_length;
    const int64_t count = std::min(end, (slot + 1) * run_length) - position;
    AppendKept(first, first + count, data);
    position += count;
  }
  return data;
}

void TaskPlan::AppendKept(int64_t begin, int64_t end, pb::TaskData& task) const {
  train_.AppendSpans(holdout_.AfterKept(begin, train_.records()),
                     holdout_.AfterKept(end, train_.records()), task);
  task.set_records(task.records() + end - begin);
  if (held_out_ > 0) task.set_filter(pb::TaskData::NOT_HELD_OUT);
  if (features_.data().has_holdout()) task.set_filter(pb::TaskData::NOT_HELD_OUT_BY_COLUMN);
}

int64_t TaskPlan::listing_tasks() const { return DivideUp(train_records(), kRecordsPerLargeTask); }

pb::TaskData TaskPlan::ListingTask(int64_t task) const {
  pb::TaskData data;
  AppendKept(task * kRecordsPerLargeTask,
             std::min(train_records(), (task + 1) * kRecordsPerLargeTask), data);
  return data;
}

// With groups each task leaves a file, which every task of the next stage has to read.
int64_t TaskPlan::RecordsPerEvaluationTask() const {
  constexpr int64_t kFewFiles = 128;
  if (!features_.spec().evaluation().has_group_by()) return kRecordsPerEvaluationTask;
  return std::clamp(evaluated().records() / kFewFiles, kRecordsPerEvaluationTask,
                    kRecordsPerLargeTask);
}

int64_t TaskPlan::evaluation_tasks() const {
  return DivideUp(evaluated().records(), RecordsPerEvaluationTask());
}

pb::TaskData TaskPlan::EvaluationTask(int64_t task) const {
  const int64_t begin = task * RecordsPerEvaluationTask();
  pb::TaskData data;
  AppendEvaluated(begin, std::min(evaluated().records(), begin + RecordsPerEvaluationTask()), data);
  return data;
}

pb::TaskData TaskPlan::EvaluationSample() const {
  constexpr int64_t kStretches = 64;
  constexpr int64_t kRecordsInStretch = 512;
  const int64_t all = evaluated().records();
  const int64_t length = kRecordsInStretch * (held_out_ > 0 ? DivideUp(all, held_out_) : 1);
  pb::TaskData data;
  for (int64_t i = 0; i < kStretches; ++i) {
    const int64_t begin = all * i / kStretches;
    AppendEvaluated(begin, std::min(begin + length, all * (i + 1) / kStretches), data);
  }
  return data;
}

void TaskPlan::AppendEvaluated(int64_t begin, int64_t end, pb::TaskData& task) const {
  evaluated().AppendSpans(begin, end, task);
  task.set_records(task.records() + (held_out_ > 0
                                         ? holdout_.HeldBefore(end) - holdout_.HeldBefore(begin)
                                         : end - begin));
  if (held_out_ > 0) task.set_filter(pb::TaskData::HELD_OUT);
  if (features_.data().has_holdout()) task.set_filter(pb::TaskData::HELD_OUT_BY_COLUMN);
}

}  // namespace shoal
