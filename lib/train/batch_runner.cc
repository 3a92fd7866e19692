#include "lib/train/batch_runner.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/cord.h"
#include "lib/core/job_status.h"
#include "lib/core/spec.h"
#include "lib/core/status.h"
#include "lib/core/text.h"
#include "lib/model/calling.h"
#include "lib/model/settings.h"

namespace shoal {
namespace {

// A score does not depend on its batch, so evaluation is free to take large ones.
constexpr size_t kEvaluationBatch = 1024;

constexpr const char* kModelError = "ModelError";

// By the nominal size, so that a record weighs the same in a short batch.
float GradientScale(const pb::JobSpec& spec) {
  const pb::TrainingSpec& training = spec.training();
  if (training.loss_reduction() == pb::TrainingSpec::sum) return 1;
  const double batches = IsSync(spec) ? training.batches_per_step() : 1;
  return static_cast<float>(1 / (batches * training.batch_size()));
}

}  // namespace

BatchRunner::BatchRunner(uint64_t job_id, const pb::Setup& setup, const Kernels& kernels,
                         std::unique_ptr<Model> model)
    : spec_(setup.spec()),
      reader_(spec_, setup.blueprint().statistics()),
      kernels_(kernels),
      model_(std::move(model)),
      objective_(ObjectiveOf(spec_, setup.blueprint().statistics())),
      gradient_scale_(GradientScale(spec_)),
      restraint_(spec_, setup.blueprint().layout()),
      exchange_(job_id, setup.blueprint().layout(), spec_.ps().partitions()),
      records_(reader_.NewRecords()),
      keys_(setup.blueprint().layout().tables_size()) {}

absl::Status BatchRunner::Begin(FileSystem& files, Turn turn) {
  turn_ = std::move(turn);
  has_gradient_ = false;
  outcome_ = {.next = turn_.batch};
  const bool training = assignment().has_train();
  std::optional<TaskRecords>& records = turn_.piece->records;
  if (!records) {
    SHOAL_ASSIGN_OR_RETURN(records, reader_.Read(files, training ? assignment().train().data()
                                                                 : assignment().evaluate().data()));
  }
  const size_t size = training ? spec_.training().batch_size() : kEvaluationBatch;
  skipped_ = records->Fill(turn_.batch * size, size, records_);
  batch_ = records_.batch();
  FindKeys(*model_, batch_, spec_.ps().partitions(), keys_, weights_);
  return absl::OkStatus();
}

std::span<PsCall> BatchRunner::Calls(const pb::Routes& routes) {
  if (!has_gradient_) {
    return exchange_.PreparePull(routes, keys_, turn_.version(), assignment().has_evaluate());
  }
  BatchId id = BatchId::From(assignment().train().batch());
  id.index = turn_.batch;
  return exchange_.PreparePush(routes, keys_, id, batch_.size(), skipped_, gradient_,
                               restraint_.uses());
}

absl::StatusOr<BatchRunner::Step> BatchRunner::OnReplies() {
  if (const pb::PsReply* refusal = exchange_.Refusal()) return OnRefusal(*refusal);
  if (!has_gradient_) {
    SHOAL_RETURN_IF_ERROR(exchange_.FinishPull(keys_, weights_));
    return assignment().has_train() ? Differentiate() : Evaluate();
  }
  SHOAL_ASSIGN_OR_RETURN(const Exchange::Verdict verdict, exchange_.FinishPush());
  if (verdict.stale) {
    outcome_.totals.set_stale(1);
  } else if (verdict.duplicate) {
    outcome_.totals.set_duplicate(1);
  } else {
    outcome_.totals.set_records(batch_.size());
    outcome_.totals.set_loss(loss_);
    outcome_.version = exchange_.LowestVersion();
  }
  return GoOnWith(verdict.next);
}

TurnOutcome BatchRunner::TakeOutcome() {
  turn_ = {};
  return std::move(outcome_);
}

absl::StatusOr<BatchRunner::Step> BatchRunner::OnRefusal(const pb::PsReply& refusal) {
  if (refusal.refusal() == pb::PsReply::MALFORMED) {
    return Error(absl::StatusCode::kInternal, "a ps refused a request: %s", refusal.message());
  }
  if (refusal.refusal() == pb::PsReply::VERSION_PASSED && assignment().has_train()) {
    // Another worker did this lane's steps.
    return GoOnWith(static_cast<int>(std::min<int64_t>(
        refusal.version() - assignment().train().first_version(), assignment().train().batches())));
  }
  return Step::kTryAgainLater;
}

absl::StatusOr<BatchRunner::Step> BatchRunner::Differentiate() {
  const absl::StatusOr<double> loss =
      CheckedGradient(*model_, batch_, weights_, gradient_scale_, gradient_);
  if (!loss.ok()) return ModelError(loss.status());
  loss_ = *loss;
  restraint_.Apply(batch_.size(), gradient_scale_, weights_, gradient_);
  const auto finite = [&](const std::vector<float>& values) {
    return kernels_.all_finite(values.data(), values.size());
  };
  if (!std::isfinite(loss_) || !finite(gradient_.dense) ||
      !std::ranges::all_of(gradient_.tables, finite)) {
    return Diverged(absl::StrFormat("in epoch %d", assignment().train().batch().epoch() + 1));
  }
  has_gradient_ = true;
  return Step::kGoOn;
}

absl::StatusOr<BatchRunner::Step> BatchRunner::Evaluate() {
  Workpiece& piece = *turn_.piece;
  Tally& tally = piece.tally ? *piece.tally : piece.tally.emplace(objective_);
  const absl::StatusOr<std::span<const float>> scores =
      CheckedScores(*model_, objective_, batch_, weights_);
  if (!scores.ok()) return ModelError(scores.status());
  tally.Add(*scores, batch_.labels);
  if (!tally.finite()) return Diverged("on the evaluation data");
  outcome_.next = turn_.batch + 1;
  if (outcome_.next * kEvaluationBatch >= piece.records->order.size()) {
    *outcome_.result.emplace().mutable_tally() = tally.ToProto();
  }
  return Step::kDone;
}

BatchRunner::Step BatchRunner::GoOnWith(int next) {
  outcome_.next = next;
  if (next >= assignment().train().batches()) outcome_.result.emplace();
  return Step::kDone;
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

pb::Failure FailureFrom(const absl::Status& error) {
  pb::Failure failure;
  const bool is_the_data = absl::IsInvalidArgument(error) || absl::IsNotFound(error);
  failure.set_reason(error.GetPayload(kModelError) ? kModelError
                     : absl::IsOutOfRange(error)   ? kDiverged
                     : absl::IsInternal(error)     ? "InternalError"
                     : is_the_data                 ? "BadData"
                                                   : "StorageError");
  failure.set_message(Printable(MessageOf(error)));
  return failure;
}

}  // namespace shoal
