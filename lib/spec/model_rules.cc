#include "lib/spec/model_rules.h"

#include <initializer_list>
#include <set>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/optimizer_rules.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

using Stopping = pb::EarlyStoppingSpec;

// A field that is set where it would have no effect.
struct Misplaced {
  bool is;
  const char* field;
  const char* why;
};

absl::Status Refuse(std::initializer_list<Misplaced> all) {
  for (const Misplaced& misplaced : all) {
    if (misplaced.is) return Invalid("spec.%s: %s; remove it", misplaced.field, misplaced.why);
  }
  return absl::OkStatus();
}

absl::Status CheckTask(const pb::JobSpec& spec) {
  const pb::ModelSpec& model = spec.model();
  const std::string& task = pb::ModelSpec::Task_Name(model.task());
  const pb::LabelSpec& label = spec.data().label();
  if (model.task() != pb::ModelSpec::binary && !label.positive().empty()) {
    return Invalid("spec.data.label.positive: only a binary task has it, but spec.model.task is %s",
                   task);
  }
  if (model.task() != pb::ModelSpec::regression && label.columns_size() > 1) {
    return Invalid(
        "spec.data.label.columns: must name one column, but names %d; only a regression "
        "can have more, and spec.model.task is %s",
        label.columns_size(), task);
  }
  if (model.classes().empty()) return absl::OkStatus();
  if (model.task() != pb::ModelSpec::multiclass)
    return Invalid("spec.model.classes: only a multiclass task has them, but spec.model.task is %s",
                   task);
  if (model.classes_size() < 2 || std::cmp_greater(model.classes_size(), kMostClasses)) {
    return Invalid("spec.model.classes: must list from 2 to %s, but lists %d",
                   WithCommas(kMostClasses), model.classes_size());
  }
  std::set<std::string> seen;
  for (const std::string& name : model.classes()) {
    if (name.empty()) return Invalid("spec.model.classes: a class's name may not be empty");
    if (!seen.insert(name).second)
      return Invalid("spec.model.classes: %s is listed twice", Quoted(name));
  }
  return absl::OkStatus();
}

absl::Status CheckFactorization(const pb::DataSpec& data) {
  int ids = 0;
  int numbers = 0;
  for (const pb::FeatureSpec& feature : data.features()) {
    const bool is_number = feature.type() == pb::FeatureSpec::numeric &&
                           feature.transform() != pb::FeatureSpec::bucketize;
    (is_number ? numbers : ids) +=
        feature.type() == pb::FeatureSpec::cross ? 1 : feature.columns_size();
  }
  if (ids == 2 && numbers == 0) return absl::OkStatus();
  return Invalid(
      "spec.model.type: mf needs two categorical features, such as a user and an item, "
      "but there are %d and %s; use fm for those",
      ids, Counted(numbers, "numeric one"));
}

absl::Status CheckRowLimits(const pb::ModelSpec& model) {
  if (model.has_admission() &&
      model.admission().has_min_count() == model.admission().has_probability())
    return Invalid("spec.model.admission: needs either minCount or probability");
  if (model.has_eviction() && !model.eviction().has_idle_versions() &&
      !model.eviction().has_max_rows())
    return Invalid("spec.model.eviction: needs idleVersions, maxRows or both");
  return absl::OkStatus();
}

absl::Status CheckPrograms(const pb::JobSpec& spec) {
  if (!IsCustom(spec)) {
    constexpr const char* kWhy = "is for spec.model.type custom";
    return Refuse({{!spec.worker().command().empty(), "worker.command", kWhy},
                   {!spec.model_servers().empty(), "modelServers", kWhy}});
  }
  if (spec.worker().command().empty() || spec.worker().command(0).empty())
    return Invalid(
        "spec.worker.command: a custom model needs a program, such as [./train, --fast]");
  // With the job's name and two numbers, it must still fit the name of a pod.
  constexpr size_t kLongestName = 30;
  std::set<std::string> seen;
  for (int i = 0; i < spec.model_servers_size(); ++i) {
    const std::string& name = spec.model_servers(i).name();
    if (name.empty() || name.size() > kLongestName ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") != std::string::npos) {
      return Invalid("spec.modelServers[%d].name: %s must be 1 to %d lower-case letters and digits",
                     i, Quoted(name), kLongestName);
    }
    if (!seen.insert(name).second)
      return Invalid("spec.modelServers[%d].name: %s is listed twice", i, Quoted(name));
  }
  return absl::OkStatus();
}

absl::Status CheckTorch(const pb::JobSpec& spec) {
  const pb::ModelSpec& model = spec.model();
  if (!IsTorch(spec)) {
    const auto& features = spec.data().features();
    const auto sequence =
        std::ranges::find(features, pb::FeatureSpec::sequence, &pb::FeatureSpec::type);
    if (sequence != features.end() && !IsCustom(spec)) {
      return Invalid(
          "spec.data.features[%d].type: a %s model cannot read a sequence; make it categorical, "
          "which pools the list, or set spec.model.type to torch",
          sequence - features.begin(), pb::ModelSpec::Type_Name(model.type()));
    }
    return Refuse({{model.has_torch_spec(), "model.torch", "is for spec.model.type torch"}});
  }
  constexpr const char* kForms = "model.py:build or package.module:build";
  if (!model.has_torch_spec())
    return Invalid("spec.model.torch: is required, with an entrypoint such as %s", kForms);
  const std::string& name = model.torch_spec().entrypoint();
  if (const size_t colon = name.rfind(':');
      colon == std::string::npos || colon == 0 || name.ends_with(':')) {
    return Invalid("spec.model.torch.entrypoint: %s must name a function, as in %s", Quoted(name),
                   kForms);
  }
  constexpr const char* kWhy = "a torch model takes its settings from spec.model.torch.args";
  return Refuse(
      {{!model.hidden().empty(), "model.hidden", kWhy},
       {model.embedding_dim() != pb::ModelSpec().embedding_dim(), "model.embeddingDim", kWhy},
       {!model.bias(), "model.bias", kWhy}});
}

absl::Status CompleteEarlyStopping(pb::ModelSpec::Task task, Stopping& stopping) {
  const bool regression = task == pb::ModelSpec::regression;
  if (!stopping.has_patience()) stopping.set_patience(3);
  if (!stopping.has_metric()) stopping.set_metric(regression ? Stopping::rmse : Stopping::logLoss);
  const std::vector<Stopping::Metric> reported =
      regression ? std::vector{Stopping::rmse, Stopping::mae}
      : task == pb::ModelSpec::binary
          ? std::vector{Stopping::auc, Stopping::prAuc, Stopping::logLoss}
          : std::vector{Stopping::accuracy, Stopping::logLoss};
  std::vector<std::string> names;
  for (const Stopping::Metric metric : reported) {
    if (metric == stopping.metric()) return absl::OkStatus();
    names.push_back(Stopping::Metric_Name(metric));
  }
  return Invalid("spec.training.earlyStopping.metric: a %s task has no %s; %s",
                 pb::ModelSpec::Task_Name(task), Stopping::Metric_Name(stopping.metric()),
                 Suggestion("", names));
}

absl::Status CheckPrecision(const pb::JobSpec& spec) {
  const pb::PrecisionSpec& precision = spec.training().precision();
  for (const auto& [field, type] :
       {std::pair("wire", precision.wire()), std::pair("arithmetic", precision.arithmetic())}) {
    if (type != pb::PrecisionSpec::float16) continue;
    return Invalid(
        "spec.training.precision.%s: float16 has too small a range for gradients; use bfloat16",
        field);
  }
  const bool rounds = precision.arithmetic() == pb::PrecisionSpec::bfloat16;
  return Refuse({{rounds && IsSync(spec), "training.precision.arithmetic",
                  "sync mode needs the same bits from every CPU, which bfloat16 may not give"},
                 {rounds && IsTorch(spec), "training.precision.arithmetic",
                  "a torch model chooses its own, with torch.autocast"},
                 {rounds && !HasHiddenLayers(spec.model()) && !IsCustom(spec),
                  "training.precision.arithmetic", "only hidden layers use it"}});
}

absl::Status CheckWithoutData(const pb::JobSpec& spec) {
  constexpr const char* kWhy = "applies to tasks, and a job without spec.data has none";
  const pb::TrainingSpec& training = spec.training();
  return Refuse({{training.has_max_steps(), "training.maxSteps", kWhy},
                 {training.has_warm_start(), "training.warmStart", kWhy},
                 {training.has_clip_norm(), "training.clipNorm", kWhy},
                 {training.has_clip_value(), "training.clipValue", kWhy},
                 {training.has_batches_per_call(), "training.batchesPerCall", kWhy},
                 {training.has_precision(), "training.precision", kWhy},
                 {spec.model().has_admission(), "model.admission", kWhy},
                 {spec.model().has_eviction(), "model.eviction", kWhy}});
}

}  // namespace

absl::Status CompleteModel(pb::JobSpec& spec) {
  pb::ModelSpec& model = *spec.mutable_model();
  if (HasHiddenLayers(model) && model.hidden().empty()) {
    model.add_hidden(256);
    model.add_hidden(128);
  }
  for (int i = 1; i < model.hidden_size() && HasHiddenLayers(model); ++i) {
    if (int64_t{model.hidden(i - 1)} * model.hidden(i) <= kMostValuesInWeights) continue;
    return Invalid(
        "spec.model.hidden: layers of %d and %d would be joined by more than %s weights; "
        "make one narrower",
        model.hidden(i - 1), model.hidden(i), WithCommas(kMostValuesInWeights));
  }
  const bool crosses = model.type() == pb::ModelSpec::dcn;
  if (crosses && !model.has_cross_layers()) model.set_cross_layers(2);
  SHOAL_RETURN_IF_ERROR(Refuse({{model.has_cross_layers() && !crosses && !IsCustom(spec),
                                 "model.crossLayers", "only dcn has them"}}));
  if (model.type() == pb::ModelSpec::mf) SHOAL_RETURN_IF_ERROR(CheckFactorization(spec.data()));
  SHOAL_RETURN_IF_ERROR(CheckTask(spec));
  SHOAL_RETURN_IF_ERROR(CheckRowLimits(model));
  SHOAL_RETURN_IF_ERROR(CheckTorch(spec));
  return CheckPrograms(spec);
}

absl::Status CompleteTraining(pb::JobSpec& spec) {
  pb::TrainingSpec& training = *spec.mutable_training();
  const bool sync = IsSync(spec);
  const bool evaluates = !spec.data().eval().empty() || spec.data().has_eval_fraction();
  constexpr const char* kNeedsEvaluation =
      "needs spec.data.eval or spec.data.evalFraction; add one, or else";
  constexpr const char* kNothingStale = "nothing is stale in sync mode";
  SHOAL_RETURN_IF_ERROR(
      Refuse({{sync && training.has_max_staleness(), "training.maxStaleness", kNothingStale},
              {sync && training.scale_by_staleness(), "training.scaleByStaleness", kNothingStale},
              {sync && training.has_batches_per_call(), "training.batchesPerCall",
               "in sync mode a worker's batches of one step share their calls"},
              {!sync && training.has_sparse_reduction(), "training.sparseReduction",
               "only sync mode has steps to reduce"}}));
  if (!evaluates && (training.has_eval_every_steps() || training.has_early_stopping())) {
    return Invalid("spec.training.%s: %s remove it",
                   training.has_early_stopping() ? "earlyStopping" : "evalEverySteps",
                   kNeedsEvaluation);
  }
  if (!spec.has_data()) SHOAL_RETURN_IF_ERROR(CheckWithoutData(spec));
  SHOAL_RETURN_IF_ERROR(CheckPrecision(spec));
  if (training.has_early_stopping())
    SHOAL_RETURN_IF_ERROR(
        CompleteEarlyStopping(spec.model().task(), *training.mutable_early_stopping()));
  if (training.has_warm_start() && !training.warm_start().has_optimizer_state())
    training.mutable_warm_start()->set_optimizer_state(true);
  const double summed =
      training.loss_reduction() == pb::TrainingSpec::mean
          ? 1.0
          : 1.0 * training.batch_size() * (sync ? training.batches_per_step() : 1);
  return CompleteOptimizer("spec.training.optimizer", summed, *training.mutable_optimizer());
}

}  // namespace shoal
