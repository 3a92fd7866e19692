#include "lib/model/settings.h"

#include <cmath>

#include "lib/base/repeated.h"
#include "lib/data/features/features.h"
#include "lib/data/features/input_order.h"

namespace shoal {
namespace {

std::vector<float> MeanScores(pb::ModelSpec::Task task, const pb::Statistics& statistics) {
  std::vector<float> scores;
  const auto add = [&](double score) { scores.push_back(static_cast<float>(score)); };
  const double mean = statistics.label_mean();
  if (task == pb::ModelSpec::multiclass) {
    for (const double share : statistics.class_shares()) add(std::log(share));
  } else {
    add(task == pb::ModelSpec::binary ? std::log(mean / (1 - mean)) : mean);
    for (const double more : statistics.more_label_means()) add(more);
  }
  return scores;
}

std::vector<ModelSettings::LabelScale> LabelScales(const pb::Statistics& statistics) {
  std::vector<ModelSettings::LabelScale> scales;
  for (const pb::LabelScale& stored : statistics.label_scales()) {
    ModelSettings::LabelScale& scale = scales.emplace_back();
    scale.scale = static_cast<float>(stored.scale());
    if (stored.has_lowest()) scale.lowest = static_cast<float>(stored.lowest());
    if (stored.has_highest()) scale.highest = static_cast<float>(stored.highest());
  }
  return scales;
}

std::vector<std::string> NumericNames(const Features& features) {
  std::vector<std::string> names;
  for (const Features::Numeric& numeric : features.numerics()) {
    if (!numeric.is_bucketed()) names.push_back(numeric.name());
  }
  return names;
}

std::vector<ModelSettings::IdFeature> IdFeatures(const Features& features, size_t count) {
  std::vector<ModelSettings::IdFeature> all;
  for (const Features::Ids& ids : features.ids())
    all.push_back({ids.name(), static_cast<size_t>(ids.spec->max_length())});
  for (const Features::Numeric& numeric : features.numerics()) {
    if (numeric.is_bucketed()) all.push_back({numeric.bucket_name()});
  }
  while (all.size() < count) all.push_back({std::to_string(all.size())});  // libffm's fields.
  return all;
}

}  // namespace

Objective ObjectiveOf(const pb::JobSpec& spec, const pb::Statistics& statistics) {
  return {static_cast<Objective::Task>(spec.model().task()),
          static_cast<size_t>(
              std::max({1, statistics.classes_size(), spec.data().label().columns_size()}))};
}

bool AllowsForLag(const pb::JobSpec& spec, const pb::ModelLayout& layout) {
  return spec.model().bias() && std::ranges::any_of(layout.dense(), &pb::Variable::is_bias);
}

ModelSettings SettingsOf(const pb::JobSpec& spec, const pb::Statistics& statistics,
                         const std::string& instruction_set) {
  const pb::ModelSpec& model = spec.model();
  const pb::TorchSpec& torch = model.torch_spec();
  const Features features(spec.data());
  return {.type = pb::ModelSpec::Type_Name(model.type()),
          .objective = ObjectiveOf(spec, statistics),
          .numerics = features.dense_inputs(),
          .id_features = features.keyed_inputs(statistics),
          .embedding_dim = static_cast<size_t>(model.embedding_dim()),
          .hidden = {model.hidden().begin(), model.hidden().end()},
          .cross_layers =
              model.has_cross_layers() ? model.cross_layers() : ModelSettings().cross_layers,
          .bias = model.bias(),
          .mean_scores = MeanScores(model.task(), statistics),
          .label_scales = LabelScales(statistics),
          .sparse_format = features.is_sparse(),
          .instruction_set = instruction_set,
          .bfloat16_arithmetic =
              spec.training().precision().arithmetic() == pb::PrecisionSpec::bfloat16,
          .numeric_names = InOrder(NumericNames(features), View(statistics.number_order())),
          .ids = InOrder(IdFeatures(features, features.keyed_inputs(statistics)),
                         View(statistics.id_order())),
          .seed = static_cast<uint64_t>(spec.training().seed()),
          .entry_point = {torch.entrypoint(), torch.has_args() ? torch.args().json() : "{}"}};
}

}  // namespace shoal
