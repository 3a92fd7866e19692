#include "lib/spec/model_rules.h"

#include <set>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/input_rules.h"
#include "lib/spec/misplaced.h"
#include "lib/spec/optimizer_rules.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

constexpr const char* kTorchTakesArgs =
    "a torch model takes its settings from spec.model.torch.args";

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
    if (sequence != features.end() && !IsCustom(spec) && model.type() != pb::ModelSpec::din) {
      return Invalid(
          "spec.data.features[%d].type: a %s model cannot read a sequence; make it categorical, "
          "which pools the list, or set spec.model.type to din or torch",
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
  return Refuse({{!model.hidden().empty(), "model.hidden", kTorchTakesArgs},
                 {model.embedding_dim() != pb::ModelSpec().embedding_dim(), "model.embeddingDim",
                  kTorchTakesArgs},
                 {!model.bias(), "model.bias", kTorchTakesArgs}});
}

absl::Status CheckWidths(const char* field, const google::protobuf::RepeatedField<int>& widths) {
  for (int i = 1; i < widths.size(); ++i) {
    if (int64_t{widths[i - 1]} * widths[i] <= kMostValuesInWeights) continue;
    return Invalid(
        "spec.model.%s: layers of %d and %d would be joined by more than %s weights; "
        "make one narrower",
        field, widths[i - 1], widths[i], WithCommas(kMostValuesInWeights));
  }
  return absl::OkStatus();
}

void FillLayers(pb::ModelSpec& model) {
  const bool has_experts = model.type() == pb::ModelSpec::mmoe;
  if (HasHiddenLayers(model) && model.hidden().empty()) {
    for (const int width : has_experts ? std::vector{64} : std::vector{256, 128})
      model.add_hidden(width);
  }
  if (has_experts && model.head_hidden().empty()) model.add_head_hidden(32);
  if (has_experts && !model.has_experts()) model.set_experts(4);
  if (HasCrossLayers(model) && !model.has_cross_layers()) model.set_cross_layers(2);
  if (model.type() == pb::ModelSpec::dcnV2 && !model.has_cross_rank()) model.set_cross_rank(32);
  if (model.type() != pb::ModelSpec::twoTower) return;
  if (!model.has_dropout()) model.set_dropout(0.3);
  if (!model.has_temperature()) model.set_temperature(0.1);
  // Kubernetes fills in the default task, so that one cannot be told from none.
  if (model.task() == pb::ModelSpec::binary) model.set_task(pb::ModelSpec::retrieval);
}

absl::Status CheckLayers(const pb::JobSpec& spec) {
  const pb::ModelSpec& model = spec.model();
  const bool has_towers = model.type() == pb::ModelSpec::twoTower;
  if (has_towers != IsRetrieval(spec) && !IsTorch(spec)) {
    return Invalid("spec.model.task: %s",
                   has_towers ? "must be retrieval for twoTower"
                              : "retrieval needs spec.model.type twoTower or torch");
  }
  if (IsCustom(spec)) return absl::OkStatus();
  const bool has_layers = HasHiddenLayers(model) || (has_towers && !model.hidden().empty());
  const bool has_experts = model.type() == pb::ModelSpec::mmoe;
  const char* no_layers = IsTorch(spec) ? kTorchTakesArgs : "this model has no hidden layers";
  SHOAL_RETURN_IF_ERROR(Refuse(
      {{model.has_cross_layers() && !HasCrossLayers(model), "model.crossLayers",
        "only dcn and dcnV2 have them"},
       {model.has_cross_rank() && model.type() != pb::ModelSpec::dcnV2, "model.crossRank",
        "only dcnV2 has it"},
       {model.has_experts() && !has_experts, "model.experts", "only mmoe has them"},
       {!model.head_hidden().empty() && !has_experts, "model.headHidden", "only mmoe has them"},
       {model.has_temperature() && !has_towers, "model.temperature", "only twoTower has it"},
       {!model.bias() && has_towers, "model.bias", "a cosine has no constant term"},
       {model.dropout() > 0 && !has_layers && !has_towers, "model.dropout", no_layers},
       {model.layer_norm() && !has_layers, "model.layerNorm", no_layers}}));
  return has_layers ? CheckWidths("hidden", model.hidden()) : absl::OkStatus();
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
                 {rounds && !HasHiddenLayers(spec.model()) && !IsCustom(spec) &&
                      (!IsRetrieval(spec) || spec.model().hidden().empty()),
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

absl::Status CompleteLayers(pb::JobSpec& spec) {
  FillLayers(*spec.mutable_model());
  return CheckLayers(spec);
}

absl::Status CompleteModel(pb::JobSpec& spec) {
  const pb::ModelSpec& model = spec.model();
  if (model.type() == pb::ModelSpec::mf) SHOAL_RETURN_IF_ERROR(CheckFactorization(spec.data()));
  SHOAL_RETURN_IF_ERROR(CheckRowLimits(model));
  SHOAL_RETURN_IF_ERROR(CheckTorch(spec));
  SHOAL_RETURN_IF_ERROR(CompleteInputs(spec));
  return CheckPrograms(spec);
}

absl::Status CompleteTraining(pb::JobSpec& spec) {
  pb::TrainingSpec& training = *spec.mutable_training();
  const bool sync = IsSync(spec);
  constexpr const char* kNothingStale = "nothing is stale in sync mode";
  SHOAL_RETURN_IF_ERROR(
      Refuse({{sync && training.has_max_staleness(), "training.maxStaleness", kNothingStale},
              {sync && training.scale_by_staleness(), "training.scaleByStaleness", kNothingStale},
              {sync && training.has_batches_per_call(), "training.batchesPerCall",
               "in sync mode a worker's batches of one step share their calls"},
              {!sync && training.has_sparse_reduction(), "training.sparseReduction",
               "only sync mode has steps to reduce"}}));
  if (!spec.has_data()) SHOAL_RETURN_IF_ERROR(CheckWithoutData(spec));
  SHOAL_RETURN_IF_ERROR(CheckPrecision(spec));
  if (training.has_warm_start() && !training.warm_start().has_optimizer_state())
    training.mutable_warm_start()->set_optimizer_state(true);
  const double summed =
      training.loss_reduction() == pb::TrainingSpec::mean
          ? 1.0
          : 1.0 * training.batch_size() * (sync ? training.batches_per_step() : 1);
  return CompleteOptimizer("spec.training.optimizer", summed, *training.mutable_optimizer());
}

}  // namespace shoal
