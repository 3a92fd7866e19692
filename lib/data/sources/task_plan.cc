#include "lib/data/sources/task_plan.h"

#include <algorithm>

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

// Whole numbers go first, in their own order.
auto RankOfClass(const std::string& name) {
  int64_t number = 0;
  const bool is_number = absl::SimpleAtoi(name, &number);
  return std::tuple(!is_number, is_number ? number : 0, name);
}

}  // namespace

absl::StatusOr<std::unique_ptr<const TaskPlan>> TaskPlan::Create(const pb::JobSpec& spec,
                                                                 pb::DataIndex index) {
  std::unique_ptr<const TaskPlan> plan(new TaskPlan(spec, std::move(index)));
  const bool has_eval_files = !spec.data().eval().empty();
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
  SHOAL_RETURN_IF_ERROR(plan->train_.CheckColumns("spec.data.train"));
  if (has_eval_files) SHOAL_RETURN_IF_ERROR(plan->eval_.CheckColumns("spec.data.eval"));
  if (plan->features_.is_sparse() && plan->train_.Fields() == 0)
    return Invalid("spec.data.train: the records have labels and nothing else");
  if (spec.model().task() == pb::ModelSpec::binary) {
    SHOAL_RETURN_IF_ERROR(plan->train_.CheckBothClasses("spec.data.train"));
    if (has_eval_files) SHOAL_RETURN_IF_ERROR(plan->eval_.CheckBothClasses("spec.data.eval"));
  }
  if (spec.model().task() == pb::ModelSpec::multiclass) SHOAL_RETURN_IF_ERROR(plan->CheckClasses());
  return plan;
}

TaskPlan::TaskPlan(const pb::JobSpec& spec, pb::DataIndex index)
    : training_(spec.training()),
      model_(spec.model()),
      features_(spec.data()),
      index_(std::move(index)),
      train_(index_, /*for_evaluation=*/false),
      eval_(index_, /*for_evaluation=*/true),
      holdout_(spec),
      held_out_(holdout_.HeldBefore(train_.records())),
      reads_remotely_(std::ranges::any_of(index_.files(), [&](const pb::FileIndex& one) {
        return IsRemote(one.file().path()) || (one.file().has_copy() && IsRemote(spec.output()));
      })) {}

absl::Status TaskPlan::CheckClasses() const {
  Dataset::ClassCounts counts;
  train_.CountClasses(features_.rules(), counts);
  if (counts.size() == 1)
    return Invalid("spec.data.train: has one class only, %s", Quoted(counts.begin()->second.first));
  eval_.CountClasses(features_.rules(), counts);
  if (counts.size() <= kMostClasses) return absl::OkStatus();
  return Invalid("spec.data: has %s classes, and a model can have %s",
                 WithCommas(std::ssize(counts)), WithCommas(kMostClasses));
}

pb::Statistics TaskPlan::Statistics() const {
  pb::Statistics statistics = train_.Statistics(features_);
  std::vector<std::string> classes(model_.classes().begin(), model_.classes().end());
  if (classes.empty()) {
    Dataset::ClassCounts found;
    train_.CountClasses(features_.rules(), found);
    eval_.CountClasses(features_.rules(), found);
    for (const auto& [key, one] : found) classes.push_back(one.first);
    std::ranges::sort(classes, {}, RankOfClass);
  }
  Dataset::ClassCounts counts;
  train_.CountClasses(features_.rules(), counts);
  for (const std::string& name : classes) {
    statistics.add_classes(name);
    // Half a record keeps the logit of a class that has none finite.
    statistics.add_class_shares(
        std::max(0.5, static_cast<double>(counts[KeyOfClass(name, features_.rules())].second)) /
        static_cast<double>(train_.records()));
  }
  return statistics;
}

int64_t TaskPlan::RecordsUpTo(int64_t version) const {
  const EpochShape cut = shape();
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
  const EpochShape cut = shape();
  const int64_t begin = cut.BatchesBefore(task) * training_.batch_size();
  const int64_t end =
      std::min(train_records(), cut.BatchesBefore(task + 1) * training_.batch_size());
  pb::TaskData data;
  data.set_records(end - begin);
  if (held_out_ > 0) data.set_filter(pb::TaskData::NOT_HELD_OUT);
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
}

int64_t TaskPlan::evaluation_tasks() const {
  return DivideUp((held_out_ > 0 ? train_ : eval_).records(), kRecordsPerEvaluationTask);
}

pb::TaskData TaskPlan::EvaluationTask(int64_t task) const {
  const Dataset& source = held_out_ > 0 ? train_ : eval_;
  const int64_t begin = task * kRecordsPerEvaluationTask;
  const int64_t end = std::min(source.records(), begin + kRecordsPerEvaluationTask);
  pb::TaskData data;
  source.AppendSpans(begin, end, data);
  if (held_out_ > 0) data.set_filter(pb::TaskData::HELD_OUT);
  data.set_records(held_out_ > 0 ? holdout_.HeldBefore(end) - holdout_.HeldBefore(begin)
                                 : end - begin);
  return data;
}

}  // namespace shoal
