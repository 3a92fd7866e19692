#include "shoal/estimator.h"

#include <array>
#include <nlohmann/json.hpp>
#include <numeric>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/io/file_system.h"
#include "lib/model/calling.h"
#include "proto/spec.pb.h"
#include "sdk/client/restore_together.h"
#include "sdk/client/thresholds.h"
#include "sdk/estimator/model_variables.h"
#include "serve/predictions.h"
#include "shoal/auc.h"
#include "shoal/hooks.h"
#include "shoal/saved.h"

namespace shoal {
namespace {

// A model trusts a batch, and this one comes from the user.
absl::Status CheckBatch(const Batch& batch, const ModelSettings& settings, bool needs_labels) {
  const size_t records = batch.size();
  const KeyLists& ids = batch.ids;
  const Objective& objective = settings.objective;
  const bool has_lists = !ids.ends.empty();
  const std::array<std::tuple<const char*, size_t, size_t>, 5> counts = {
      {{"labels", batch.labels.size(),
        needs_labels ? records * objective.labels_each() : batch.labels.size()},
       {"numerics", batch.numerics.size(), records * settings.numerics},
       {"id features", has_lists ? ids.ends.size() : ids.keys.size(),
        records * settings.id_features},
       {"keys", ids.keys.size(), has_lists ? ids.ends.back() : ids.keys.size()},
       {"weights of keys", ids.weights.size(), has_lists ? ids.keys.size() : 0}}};
  for (const auto& [what, found, wanted] : counts) {
    if (found != wanted)
      return Invalid("a batch of %d records, going by its weights, has %d %s, and needs %d",
                     records, found, what, wanted);
  }
  if (!std::ranges::is_sorted(ids.ends))
    return Invalid("the ends of a batch's lists of keys must not fall");
  if (!needs_labels || objective.task != Objective::Task::kMulticlass) return absl::OkStatus();
  for (const float label : batch.labels) {
    if (label < 0 || label >= static_cast<float>(objective.outputs) || label != std::floor(label))
      return Invalid("a label is %g, but must be the number of one of %d classes, from 0", label,
                     objective.outputs);
  }
  return absl::OkStatus();
}

}  // namespace

class Estimator::Impl {
 public:
  Impl(Client& client, std::unique_ptr<Model> model, ModelSettings settings,
       EstimatorOptions options, ModelVariables variables)
      : client_(client),
        model_(std::move(model)),
        settings_(std::move(settings)),
        options_(std::move(options)),
        variables_(std::move(variables)) {}

  // `before_step` is told how many steps are done.
  absl::Status Train(const Input& input, const TrainOptions& options,
                     const std::function<absl::Status(int64_t)>& before_step) {
    if (is_binary() && options.log_every > 0) {
      SHOAL_ASSIGN_OR_RETURN(training_auc_, StreamingAuc::Open(client_, "training"));
    }
    int64_t steps = 0;
    Progress progress;
    const auto step = [&](const Names& /*wanted*/,
                          const Values& /*fed*/) -> absl::StatusOr<Values> {
      SHOAL_ASSIGN_OR_RETURN(const Batch batch, input());
      SHOAL_RETURN_IF_ERROR(CheckBatch(batch, settings_, /*needs_labels=*/true));
      SHOAL_RETURN_IF_ERROR(before_step(steps));
      const bool logs = options.log_every > 0 && (steps + 1) % options.log_every == 0;
      if (logs && training_auc_) SHOAL_RETURN_IF_ERROR(AddToTrainingAuc(batch));
      SHOAL_ASSIGN_OR_RETURN(const double loss, TrainOn(batch));
      ++steps;
      progress.records += batch.size();
      progress.loss += loss;
      if (logs) SHOAL_RETURN_IF_ERROR(Log(steps, std::exchange(progress, {})));
      return Values{{"loss", Tensor::Scalar(loss / std::max(1, batch.size()))},
                    {"version", Tensor::Scalar(static_cast<double>(client_.version()))}};
    };
    Hooks hooks = options.hooks;
    hooks.push_back(CheckpointHook({.versions = options.checkpoint_every}));
    return Loop(client_, step, std::move(hooks)).Run(options.steps);
  }

  absl::StatusOr<Evaluation> Evaluate(const Input& input, const UseOptions& options) {
    std::vector<float> labels;
    std::vector<float> weights;
    double loss = 0;
    std::vector<float> predictions;
    SHOAL_RETURN_IF_ERROR(ScoreAll(
        input, options, /*needs_labels=*/true,
        [&](const Batch& batch, std::span<const float> scores) {
          const Objective& objective = settings_.objective;
          for (int i = 0; i < batch.size(); ++i)
            loss += batch.weights[i] * objective.Loss(&scores[i * objective.outputs],
                                                      &batch.labels[i * objective.labels_each()]);
          weights.insert(weights.end(), batch.weights.begin(), batch.weights.end());
          if (!is_binary()) return;
          labels.insert(labels.end(), batch.labels.begin(), batch.labels.end());
          AppendPredictions(settings_.objective, scores, predictions);
        }));
    SHOAL_ASSIGN_OR_RETURN(std::vector<Tensor> sums,
                           WeighAtThresholds(labels, predictions, weights));
    const double weight = std::accumulate(weights.begin(), weights.end(), 0.0);
    sums.push_back(Tensor::Of<double>({3}, {static_cast<double>(weights.size()), loss, weight}));
    SHOAL_ASSIGN_OR_RETURN(sums, client_.AllReduce(sums, "shoal/evaluation"));
    const Tensor& totals = sums.back();
    return Evaluation{client_.version(), static_cast<int64_t>(totals[0]),
                      totals[2] > 0 ? totals[1] / totals[2] : 0, AucOf(sums)};
  }

  absl::StatusOr<Tensor> Predict(const Input& input, const UseOptions& options) {
    std::vector<float> predictions;
    SHOAL_RETURN_IF_ERROR(ScoreAll(input, options, /*needs_labels=*/false,
                                   [&](const Batch& /*batch*/, std::span<const float> scores) {
                                     AppendPredictions(settings_.objective, scores, predictions);
                                   }));
    const auto outputs = static_cast<int64_t>(settings_.objective.outputs);
    return Tensor::Of({std::ssize(predictions) / outputs, outputs}, predictions);
  }

  absl::Status Export(const std::string& folder) {
    SHOAL_RETURN_IF_ERROR(client_.Save("export"));
    SHOAL_RETURN_IF_ERROR(
        ConvertToText(client_.output(), variables_.names(), folder, {.checkpoint = "export"}));
    const nlohmann::ordered_json schema = {
        {"task",
         pb::ModelSpec::Task_Name(static_cast<pb::ModelSpec::Task>(settings_.objective.task))},
        {"numerics", settings_.numerics},
        {"idFeatures", settings_.id_features},
        {"outputs", settings_.objective.outputs},
        {"variables", variables_.names()}};
    return AnyFileSystem().Replace(JoinPath(folder, "schema.json"), Dump(schema, 2) + "\n");
  }

 private:
  struct Progress {
    absl::Time since = Now();
    int64_t records = 0;
    double loss = 0;
  };

  bool is_binary() const { return settings_.objective.task == Objective::Task::kBinary; }

  absl::StatusOr<double> TrainOn(const Batch& batch) {
    const float scale = options_.mean_loss ? 1 / static_cast<float>(std::max(1, batch.size())) : 1;
    double loss = 0;
    SHOAL_RETURN_IF_ERROR(
        Minimize(client_, options_.optimizer, [&](Tape& tape) -> absl::StatusOr<Gradients> {
          SHOAL_ASSIGN_OR_RETURN(const Parameters* weights, variables_.Pull(tape, *model_, batch));
          SHOAL_ASSIGN_OR_RETURN(loss, CheckedGradient(*model_, batch, *weights, scale, gradient_));
          return variables_.GradientsFrom(gradient_);
        }).status());
    return loss;
  }

  absl::StatusOr<std::span<const float>> Score(const Batch& batch) {
    Tape tape(client_);
    SHOAL_ASSIGN_OR_RETURN(const Parameters* weights, variables_.Pull(tape, *model_, batch));
    return CheckedScores(*model_, settings_.objective, batch, *weights);
  }

  // A restore would mix two models, so it is passed on as an error.
  absl::Status ScoreAll(const Input& input, const UseOptions& options, bool needs_labels,
                        const std::function<void(const Batch&, std::span<const float>)>& take) {
    if (options.checkpoint)
      SHOAL_RETURN_IF_ERROR(RestoreTogether(client_, *options.checkpoint, Latecomer::kRestores));
    for (int64_t step = 0; step < options.steps.value_or(INT64_MAX); ++step) {
      const absl::StatusOr<Batch> batch = input();
      if (absl::IsOutOfRange(batch.status())) break;
      SHOAL_RETURN_IF_ERROR(batch.ok() ? CheckBatch(*batch, settings_, needs_labels)
                                       : batch.status());
      SHOAL_ASSIGN_OR_RETURN(const std::span<const float> scores, Score(*batch));
      take(*batch, scores);
    }
    return absl::OkStatus();
  }

  // Only the batches that are logged count, since each costs another pull and another write.
  absl::Status AddToTrainingAuc(const Batch& batch) {
    SHOAL_ASSIGN_OR_RETURN(const std::span<const float> scores, Score(batch));
    std::vector<float> predictions;
    AppendPredictions(settings_.objective, scores, predictions);
    return training_auc_->Add(batch.labels, predictions);
  }

  absl::Status Log(int64_t steps, const Progress& progress) {
    std::optional<double> auc;
    if (training_auc_) {
      SHOAL_ASSIGN_OR_RETURN(auc, training_auc_->Value());
    }
    const auto records = static_cast<double>(progress.records);
    LogInfo("step %d, version %d: loss %.4g%s, %.0f records/s", steps, client_.version(),
            progress.loss / std::max(1.0, records), auc ? absl::StrFormat(", auc %.4f", *auc) : "",
            records / absl::ToDoubleSeconds(Now() - progress.since));
    return absl::OkStatus();
  }

  Client& client_;
  const std::unique_ptr<Model> model_;
  const ModelSettings settings_;
  const EstimatorOptions options_;
  ModelVariables variables_;
  Parameters gradient_;
  std::optional<StreamingAuc> training_auc_;
};

Estimator::Estimator(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Estimator::Estimator(Estimator&&) noexcept = default;
Estimator::~Estimator() = default;

absl::StatusOr<Estimator> Estimator::Create(Client& client, const ModelFactory& make_model,
                                            const ModelSettings& settings,
                                            EstimatorOptions options) {
  const Objective& objective = settings.objective;
  if (!objective.heads.empty() || objective.task == Objective::Task::kRetrieval)
    return Invalid("an estimator has one label; train heads and retrieval on a job's spec.data");
  if (objective.outputs == 0 ||
      (objective.task == Objective::Task::kBinary && objective.outputs > 1))
    return Invalid("the objective has %d outputs, but needs 1, or more unless its task is binary",
                   objective.outputs);
  SHOAL_ASSIGN_OR_RETURN(std::unique_ptr<Model> model, make_model(settings));
  SHOAL_ASSIGN_OR_RETURN(ModelVariables variables,
                         ModelVariables::Declare(client, model->Declare(), options.overrides));
  return Estimator(std::make_unique<Impl>(client, std::move(model), settings, std::move(options),
                                          std::move(variables)));
}

absl::Status Estimator::Train(const Input& input, const TrainOptions& options) {
  return impl_->Train(input, options, [](int64_t /*steps*/) { return absl::OkStatus(); });
}

absl::StatusOr<Evaluation> Estimator::Evaluate(const Input& input, const UseOptions& options) {
  return impl_->Evaluate(input, options);
}

absl::StatusOr<Tensor> Estimator::Predict(const Input& input, const UseOptions& options) {
  return impl_->Predict(input, options);
}

absl::StatusOr<std::vector<Evaluation>> Estimator::TrainAndEvaluate(const Input& input,
                                                                    const TrainOptions& options,
                                                                    const Rounds& rounds) {
  if (rounds.every < 1)
    return Invalid("the steps between evaluations must be at least 1, but are %d", rounds.every);
  std::vector<Evaluation> evaluations;
  const auto evaluate = [&]() -> absl::Status {
    SHOAL_ASSIGN_OR_RETURN(const Evaluation evaluation,
                           impl_->Evaluate(rounds.input(), {.steps = rounds.steps}));
    evaluations.push_back(evaluation);
    return absl::OkStatus();
  };
  // Only once there is another batch, or else the last evaluation could come twice.
  SHOAL_RETURN_IF_ERROR(impl_->Train(input, options, [&](int64_t steps) {
    return steps / rounds.every > std::ssize(evaluations) ? evaluate() : absl::OkStatus();
  }));
  SHOAL_RETURN_IF_ERROR(evaluate());
  return evaluations;
}

absl::Status Estimator::Export(const std::string& folder) { return impl_->Export(folder); }

}  // namespace shoal
