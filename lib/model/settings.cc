#include "lib/model/settings.h"

#include <cmath>

#include "lib/base/repeated.h"
#include "lib/data/features/features.h"
#include "lib/data/features/input_order.h"
#include "lib/data/features/transformer.h"
#include "lib/model/heads.h"

namespace shoal {
namespace {

std::vector<float> MeanScores(const Objective& objective, const pb::Statistics& statistics) {
  std::vector<float> scores;
  const auto add = [&](double score) { scores.push_back(static_cast<float>(score)); };
  for (const HeadView& head : HeadsOf(objective)) {
    const pb::Statistics::Classes classes = ClassesOf(statistics, head.first_label);
    for (const double share : classes.shares()) add(std::log(share));
    const double mean = MeanOfLabel(statistics, head.first_label);
    if (head.objective.task == Objective::Task::kBinary) add(std::log(mean / (1 - mean)));
    if (head.objective.task != Objective::Task::kRegression) continue;
    for (size_t k = 0; k < head.objective.outputs; ++k)
      add(MeanOfLabel(statistics, head.first_label + k));
  }
  return scores;
}

// The statistics have one for each label, and a model takes one for each output.
std::vector<ModelSettings::LabelScale> LabelScales(const Objective& objective,
                                                   const pb::Statistics& statistics) {
  std::vector<ModelSettings::LabelScale> scales;
  for (int label = 0; label < statistics.label_scales_size(); ++label) {
    const pb::LabelScale& stored = statistics.label_scales(label);
    ModelSettings::LabelScale scale{static_cast<float>(stored.scale())};
    if (stored.has_lowest()) scale.lowest = static_cast<float>(stored.lowest());
    if (stored.has_highest()) scale.highest = static_cast<float>(stored.highest());
    scales.insert(scales.end(), objective.heads.empty() ? 1 : objective.heads[label].outputs,
                  scale);
  }
  return scales;
}

bool IsCandidates(const Features& features, const std::string& column) {
  return std::ranges::count(features.spec().model().candidate(), column) > 0;
}

std::vector<int> CandidateNumerics(const Features& features, std::span<const int> order) {
  std::vector<std::string> columns;
  for (const Features::Numeric& numeric : features.numerics()) {
    if (!numeric.is_bucketed()) columns.push_back(numeric.column);
  }
  std::vector<int> positions;
  for (int position = 0; const std::string& column : InOrder(std::move(columns), order)) {
    if (IsCandidates(features, column)) positions.push_back(position);
    ++position;
  }
  return positions;
}

std::vector<ModelSettings::Table> TableSettings(const pb::ModelSpec& model) {
  std::vector<ModelSettings::Table> tables;
  for (const pb::TableSpec& table : model.tables()) {
    const int width = table.has_width() ? table.width() : model.embedding_dim();
    tables.push_back({table.name(), static_cast<size_t>(width), table.frozen()});
  }
  return tables;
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
  for (const Features::Ids& ids : features.ids()) {
    all.push_back({ids.name(), static_cast<size_t>(ids.spec->max_length()), ids.table,
                   IsCandidates(features, ids.columns[0])});
  }
  for (const Features::Numeric& numeric : features.numerics()) {
    if (!numeric.is_bucketed()) continue;
    all.push_back(
        {numeric.bucket_name(), 0, numeric.spec->table(), IsCandidates(features, numeric.column)});
  }
  while (all.size() < count) all.push_back({std::to_string(all.size())});  // libffm's fields.
  return all;
}

}  // namespace

double MeanOfLabel(const pb::Statistics& statistics, size_t label) {
  return label == 0 ? statistics.label_mean()
                    : statistics.more_label_means(static_cast<int>(label) - 1);
}

Objective ObjectiveOf(const pb::JobSpec& spec, const pb::Statistics& statistics) {
  const auto task_of = [](const auto& owner) { return static_cast<Objective::Task>(owner.task()); };
  const auto& heads = spec.model().heads();
  if (heads.empty()) {
    return {task_of(spec.model()),
            static_cast<size_t>(
                std::max({1, statistics.classes_size(), spec.data().label().columns_size()}))};
  }
  Objective objective{task_of(heads[0]), 0};
  const Features features(spec);
  for (int i = 0; i < heads.size(); ++i) {
    const auto outputs = static_cast<size_t>(std::max(1, ClassesOf(statistics, i).names_size()));
    const float weight = heads[i].has_weight() ? static_cast<float>(heads[i].weight()) : 1;
    objective.heads.push_back(
        {heads[i].name(), task_of(heads[i]), outputs, weight, features.label_columns()[i].given});
    objective.outputs += outputs;
  }
  return objective;
}

bool AllowsForLag(const pb::JobSpec& spec, const pb::ModelLayout& layout) {
  return spec.model().bias() && std::ranges::any_of(layout.dense(), &pb::Variable::is_bias);
}

ModelSettings SettingsOf(const pb::JobSpec& spec, const pb::Statistics& statistics,
                         const std::string& instruction_set) {
  const pb::ModelSpec& model = spec.model();
  const pb::TorchSpec& torch = model.torch_spec();
  const Features features(spec);
  const Objective objective = ObjectiveOf(spec, statistics);
  const ModelSettings usual;
  return {.type = pb::ModelSpec::Type_Name(model.type()),
          .objective = objective,
          .numerics = features.dense_inputs(),
          .id_features = features.keyed_inputs(statistics),
          .embedding_dim = static_cast<size_t>(model.embedding_dim()),
          .hidden = {model.hidden().begin(), model.hidden().end()},
          .cross_layers = model.has_cross_layers() ? model.cross_layers() : usual.cross_layers,
          .bias = model.bias(),
          .mean_scores = MeanScores(objective, statistics),
          .label_scales = LabelScales(objective, statistics),
          .sparse_format = features.is_sparse(),
          .instruction_set = instruction_set,
          .bfloat16_arithmetic =
              spec.training().precision().arithmetic() == pb::PrecisionSpec::bfloat16,
          .numeric_names = InOrder(NumericNames(features), View(statistics.number_order())),
          .ids = InOrder(IdFeatures(features, features.keyed_inputs(statistics)),
                         View(statistics.id_order())),
          .seed = static_cast<uint64_t>(spec.training().seed()),
          .entry_point = {torch.entrypoint(), torch.has_args() ? torch.args().json() : "{}"},
          .dropout = static_cast<float>(model.dropout()),
          .layer_norm = model.layer_norm(),
          .cross_rank = model.has_cross_rank() ? model.cross_rank() : usual.cross_rank,
          .experts = model.has_experts() ? model.experts() : usual.experts,
          .head_hidden = {model.head_hidden().begin(), model.head_hidden().end()},
          .temperature =
              model.has_temperature() ? static_cast<float>(model.temperature()) : usual.temperature,
          .tables = TableSettings(model),
          .candidate_numerics = CandidateNumerics(features, View(statistics.number_order()))};
}

}  // namespace shoal
