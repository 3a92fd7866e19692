#include "worker/batch_runner.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/strings/cord.h"
#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/output.h"
#include "lib/data/sources/dataset.h"
#include "lib/evaluation/score_files.h"
#include "lib/model/calling.h"
#include "lib/model/settings.h"
#include "lib/model/weighing.h"
#include "lib/spec/job_status.h"
#include "lib/spec/spec.h"
#include "lib/store/row_limits.h"
#include "lib/stream/portion.h"
#include "lib/stream/source.h"

namespace shoal {
namespace {

constexpr const char* kModelError = "ModelError";

// By the nominal size, so that a record weighs the same in a short batch.
float GradientScale(const pb::JobSpec& spec) {
  const pb::TrainingSpec& training = spec.training();
  if (training.loss_reduction() == pb::TrainingSpec::sum) return 1;
  const double batches = IsSync(spec) ? training.batches_per_step() : 1;
  return static_cast<float>(1 / (batches * training.batch_size()));
}

// The lag that a job's batches allow for, unless the master's orders decide it.
std::optional<int> FixedLag(const pb::JobSpec& spec, const pb::Blueprint& blueprint) {
  if (!AllowsForLag(spec, blueprint.layout())) return 0;
  if (!IsSync(spec)) return std::nullopt;
  return blueprint.damps_steps() ? spec.training().batches_per_step() - 1 : 0;
}

// It may be a traceback, whose end says the most. All that is left fits a ShoalJob's status.
std::string MessageOfModel(const absl::Status& error) {
  constexpr size_t kLongest = 3500;
  const std::string text = MessageOf(error);
  return PrintableLines(text.size() > kLongest ? "..." + text.substr(text.size() - kLongest)
                                               : text);
}

}  // namespace

BatchRunner::BatchRunner(uint64_t job_id, std::shared_ptr<const pb::Setup> setup,
                         const Kernels& kernels, std::unique_ptr<Model> model,
                         std::shared_ptr<const Catalog> catalog)
    : setup_(std::move(setup)),
      spec_(setup_->spec()),
      catalog_(std::move(catalog)),
      reader_(spec_, setup_->blueprint().statistics()),
      kernels_(kernels),
      model_(std::move(model)),
      objective_(ObjectiveOf(spec_, setup_->blueprint().statistics())),
      gradient_scale_(GradientScale(spec_)),
      tables_(setup_->blueprint().layout().tables_size()),
      fixed_lag_(FixedLag(spec_, setup_->blueprint())),
      pushes_uses_(!RowLimits(spec_.model(), spec_.ps().partitions()).admits_all()),
      regularizer_(spec_, setup_->blueprint().layout()),
      crowding_(spec_.model(), setup_->blueprint().layout()),
      exchange_(job_id, spec_, setup_->blueprint().layout(), kernels) {}

size_t BatchRunner::MostBatches() const {
  constexpr size_t kMostValuesInGroup = 4 << 20;
  return most_values_ == 0 ? 1 : std::max<size_t>(1, kMostValuesInGroup / most_values_);
}

absl::Status BatchRunner::Begin(TaskFetcher& fetcher, WorkGroup group, int lag) {
  lag_ = fixed_lag_.value_or(lag);
  files_ = &fetcher.files();
  has_gradient_ = false;
  outcomes_.clear();
  for (const WorkItem& item : group) {
    outcomes_.push_back({.next = std::ranges::find(group, item.state, &WorkItem::state)->batch});
    if (!item.state->records) SHOAL_RETURN_IF_ERROR(Read(fetcher, *item.state));
  }
  const bool is_pulled = std::exchange(has_pulled_ahead_, false) && ahead_.group == group;
  if (is_pulled) {
    std::swap(present_, ahead_);
  } else {
    Prepare(std::move(group), present_);
  }
  ahead_.group.clear();
  return is_pulled ? Differentiate() : absl::OkStatus();
}

absl::Status BatchRunner::Read(TaskFetcher& fetcher, AssignmentState& state) {
  const pb::Assignment& work = state.assignment;
  SHOAL_ASSIGN_OR_RETURN(
      state.records,
      reader_.Read(fetcher, work.has_train() ? work.train().data() : work.evaluate().data(),
                   work.upcoming()));
  state.catalog = catalog_;
  if (work.train().has_portion() && IsRetrieval(spec_)) {
    // A stream has no list of all its candidates, so their popularity is that within the split.
    auto own = std::make_shared<Catalog>(SettingsOf(spec_, setup_->blueprint().statistics()));
    own->Add(state.records->good);
    state.catalog = std::move(own);
  }
  if (work.has_train()) return absl::OkStatus();
  state.setup = setup_;
  const pb::Blueprint& blueprint = setup_->blueprint();
  state.evaluation.emplace(
      EvaluatedModel{spec_, blueprint.statistics(), kernels_, catalog_.get(),
                     WeighsMetrics(blueprint)},
      std::move(state.records->good), std::move(state.records->tag_names),
      work.evaluate().explains() ? EvaluationPass::Aim::kExplain : EvaluationPass::Aim::kEvaluate);
  return absl::OkStatus();
}

void BatchRunner::Prepare(WorkGroup group, Inputs& inputs) {
  inputs.group = std::move(group);
  for (size_t i = 0; i < inputs.group.size(); ++i) {
    if (i == inputs.items.size())
      inputs.items.push_back(
          {.records = reader_.NewRecords(), .keys = std::vector<KeySet>(tables_)});
    const WorkItem& item = inputs.group[i];
    auto& [records, skipped, keys] = inputs.items[i];
    if (item.state->evaluation) {
      item.state->evaluation->Fill(item.batch, records);
    } else {
      const int planned = item.assignment().train().data().batch_records();
      const size_t size = planned > 0 ? planned : spec_.training().batch_size();
      skipped = item.state->records->Fill(item.batch * size, size, records);
      if (item.state->catalog) item.state->catalog->Label(records);
    }
    for (int t = 0; t < std::ssize(keys); ++t)
      keys[t].Build(model_->Uses(records.batch(), t), spec_.ps().partitions());
  }
}

std::span<PsCall> BatchRunner::Calls(const pb::Routes& routes) {
  exchange_.Begin(routes);
  for (size_t i = 0; has_gradient_ && i < present_.group.size(); ++i)
    exchange_.AddPush(present_.items[i].keys, gradients_[i]);
  AddPulls(has_gradient_ ? ahead_ : present_);
  return exchange_.Finish();
}

void BatchRunner::AddPulls(const Inputs& inputs) {
  for (size_t i = 0; i < inputs.group.size(); ++i)
    exchange_.AddPull(inputs.items[i].keys, inputs.group[i].version(), assignment().has_evaluate());
}

absl::StatusOr<BatchRunner::Step> BatchRunner::OnReplies() {
  if (const pb::PsReply* refusal = exchange_.Refusal()) return OnRefusal(*refusal);
  if (assignment().has_train() && !has_gradient_) {
    SHOAL_RETURN_IF_ERROR(Differentiate());
    return Step::kGoOn;
  }
  SHOAL_RETURN_IF_ERROR(has_gradient_ ? OnPushed() : Evaluate());
  return Step::kDone;
}

absl::Status BatchRunner::OnPushed() {
  for (int item = 0; item < std::ssize(outcomes_); ++item) {
    SHOAL_ASSIGN_OR_RETURN(const Exchange::Verdict verdict, exchange_.VerdictOn(item));
    WorkOutcome& outcome = outcomes_[item];
    if (verdict.stale) {
      outcome.totals.set_stale(1);
    } else if (verdict.duplicate) {
      outcome.totals.set_duplicate(1);
    } else if (!verdict.gap) {
      outcome.totals.set_records(gradients_[item].trained);
      outcome.totals.set_loss(losses_[item]);
      const std::span<const float> weights = present_.items[item].records.batch().weights;
      outcome.totals.set_weight(std::accumulate(weights.begin(), weights.end(), 0.0));
      outcome.totals.set_batches(1);
      outcome.totals.set_lag(verdict.lag);
      outcome.version = exchange_.LowestVersion();
    }
    GoOnWith(item, verdict.next);
  }
  has_pulled_ahead_ = !ahead_.group.empty();
  return absl::OkStatus();
}

std::vector<WorkOutcome> BatchRunner::TakeOutcomes() {
  present_.group.clear();
  if (!has_pulled_ahead_) ahead_.group.clear();
  return std::move(outcomes_);
}

absl::StatusOr<BatchRunner::Step> BatchRunner::OnRefusal(const pb::PsReply& refusal) {
  if (refusal.refusal() == pb::PsReply::MALFORMED) {
    return Error(absl::StatusCode::kInternal, "a ps refused a request: %s", refusal.message());
  }
  if (refusal.refusal() != pb::PsReply::VERSION_PASSED || !assignment().has_train())
    return Step::kTryAgainLater;
  // Another worker did these lanes' steps.
  for (int item = 0; item < std::ssize(outcomes_); ++item) {
    const pb::Assignment::Train& train = present_.group[item].assignment().train();
    GoOnWith(item, static_cast<int>(std::min<int64_t>(refusal.version() - train.first_version(),
                                                      train.batches())));
  }
  return Step::kDone;
}

absl::Status BatchRunner::TakeWeights(int item) {
  const Inputs::OfItem& input = present_.items[item];
  weights_.rows_used.resize(tables_);
  for (int t = 0; t < std::ssize(input.keys); ++t) {
    weights_.rows_used[t] = input.keys[t].positions();
    // A model may keep what it has worked out for Uses(), and has since seen other batches.
    if (present_.group.size() > 1 &&
        model_->Uses(input.records.batch(), t).size() != weights_.rows_used[t].size())
      return ModelError(
          Invalid("the model's Uses() gave other keys for the same batch, which it must not where "
                  "batches share calls"));
  }
  SHOAL_RETURN_IF_ERROR(exchange_.TakePull(item, input.keys, weights_));
  size_t values = weights_.dense.size();
  for (const std::vector<float>& table : weights_.tables) values += table.size();
  most_values_ = std::max(most_values_, values);
  return absl::OkStatus();
}

absl::Status BatchRunner::Differentiate() {
  const WorkGroup& group = present_.group;
  gradients_.resize(std::max(gradients_.size(), group.size()));
  losses_.resize(group.size());
  const auto finite = [&](const std::vector<float>& values) {
    return kernels_.all_finite(values.data(), values.size());
  };
  for (int item = 0; item < std::ssize(group); ++item) {
    SHOAL_RETURN_IF_ERROR(TakeWeights(item));
    Batch batch = present_.items[item].records.batch();
    BatchGradient& gradient = gradients_[item];
    const pb::Assignment::Train& train = group[item].assignment().train();
    gradient.batch = {train.batch().split(), group[item].batch};
    batch.seed = SubSeed(train.seed(), gradient.batch.index);
    batch.lag = lag_;
    gradient.rate_cuts = train.rate_cuts();
    uses_.Reset();
    gradient.contention = {lag_, lag_ > 0 ? crowding_.Measure(batch, uses_) : 0};
    gradient.trained = batch.size();
    gradient.skipped = present_.items[item].skipped;
    const absl::StatusOr<double> loss =
        CheckedGradient(*model_, batch, weights_, gradient_scale_, gradient.values);
    if (!loss.ok()) return ModelError(loss.status());
    losses_[item] = *loss;
    if (train.has_portion()) SHOAL_RETURN_IF_ERROR(DescribeForStream(group[item], batch, gradient));
    regularizer_.Apply(batch.size(), gradient_scale_, weights_, uses_, gradient.values);
    gradient.uses.resize(pushes_uses_ ? tables_ : 0);
    for (int t = 0; t < std::ssize(gradient.uses); ++t) gradient.uses[t] = uses_.CountsIn(t);
    if (!std::isfinite(*loss) || !finite(gradient.values.dense) ||
        !std::ranges::all_of(gradient.values.tables, finite))
      return Diverged(train.has_portion() ? "on " + DescribeLines(train.data())
                                          : absl::StrFormat("in epoch %d", train.epoch() + 1));
  }
  has_gradient_ = true;
  const WorkItem next{group.back().state, group.back().batch + 1};
  if (pulls_ahead_ && !next.version() && next.batch < assignment().train().batches())
    Prepare(BatchesFrom(next, std::min(group.size(), MostBatches())), ahead_);
  return absl::OkStatus();
}

absl::Status BatchRunner::DescribeForStream(const WorkItem& item, const Batch& batch,
                                            BatchGradient& gradient) {
  gradient.place =
      PlaceOf(item.assignment().train().portion(), gradient.batch, item.version().value_or(0));
  absl::StatusOr<std::span<const float>> scores = model_->LastScores();
  if (scores->empty() && batch.size() > 0)
    scores = CheckedScores(*model_, objective_, batch, weights_);
  if (scores.ok()) running_scores_.Measure(batch, *scores, gradient.score_sums);
  return ModelError(scores.status());
}

absl::Status BatchRunner::Evaluate() {
  SHOAL_RETURN_IF_ERROR(TakeWeights(0));
  const auto& [state, index] = present_.group.front();
  const Records& records = present_.items.front().records;
  const absl::StatusOr<std::span<const float>> scores =
      CheckedScores(*model_, objective_, records.batch(), weights_);
  if (!scores.ok()) return ModelError(scores.status());
  if (!state->evaluation->Take(index, records, *scores)) return Diverged("on the evaluation data");
  WorkOutcome& outcome = outcomes_.front();
  outcome.next = index + 1;
  if (std::cmp_less(outcome.next, state->evaluation->batches())) return absl::OkStatus();
  SHOAL_ASSIGN_OR_RETURN(*outcome.result.emplace().mutable_evaluation(), FinishEvaluation(*state));
  return absl::OkStatus();
}

absl::StatusOr<pb::EvaluationResult> BatchRunner::FinishEvaluation(
    const AssignmentState& state) const {
  pb::EvaluationResult result = state.evaluation->Result();
  if (state.evaluation->groups().size() == 0) return result;
  SHOAL_ASSIGN_OR_RETURN(
      *result.mutable_scores(),
      WriteScores(*files_, Output(*files_, spec_.output()).ScoresFolder(),
                  Output::ScoresName(state.assignment.id()), state.evaluation->groups()));
  return result;
}

void BatchRunner::GoOnWith(int item, int next) {
  outcomes_[item].next = next;
  if (next >= present_.group[item].assignment().train().batches()) outcomes_[item].result.emplace();
}

absl::Status BatchRunner::Diverged(const std::string& where) const {
  return Error(absl::StatusCode::kOutOfRange,
               "the loss or its gradient stopped being finite %s. Lower "
               "spec.training.optimizer.learningRate (now %g), and give large numeric features the "
               "standardize or log1p transform",
               where, spec_.training().optimizer().learning_rate());
}

absl::Status ModelError(const absl::Status& error) {
  if (error.ok()) return error;
  absl::Status blamed = absl::UnknownError(error.message());
  blamed.SetPayload(kModelError, {});
  return blamed;
}

bool IsOfFiles(const absl::Status& error) {
  return !error.GetPayload(kModelError) && !absl::IsOutOfRange(error) && !absl::IsInternal(error);
}

pb::Failure FailureFrom(const absl::Status& error) {
  pb::Failure failure;
  const bool is_the_data = absl::IsInvalidArgument(error) || absl::IsNotFound(error);
  failure.set_reason(error.GetPayload(kModelError) ? kModelError
                     : AreRecordsLost(error)       ? kRecordsLost
                     : absl::IsOutOfRange(error)   ? kDiverged
                     : absl::IsInternal(error)     ? "InternalError"
                     : is_the_data                 ? "BadData"
                                                   : "StorageError");
  failure.set_message(error.GetPayload(kModelError) ? MessageOfModel(error)
                                                    : Printable(MessageOf(error)));
  return failure;
}

}  // namespace shoal
