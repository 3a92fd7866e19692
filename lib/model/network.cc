#include "lib/model/network.h"

#include <algorithm>
#include <cmath>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/model/heads.h"
#include "lib/model/isa.h"

namespace shoal {
namespace {

// A manifest's rules have seen to all this, but a program may make its settings itself.
absl::Status CheckSettings(const ModelSettings& settings) {
  const Objective& objective = settings.objective;
  const auto is_regression = [](const HeadView& head) {
    return head.objective.task == Objective::Task::kRegression;
  };
  if (const size_t scales = settings.label_scales.size();
      scales > 0 &&
      (std::ranges::none_of(HeadsOf(objective), is_regression) || scales != objective.outputs))
    return Invalid("label_scales must be empty, or have one for each output of a regression");
  const bool has_towers = settings.type == "twoTower";
  if (has_towers != (objective.task == Objective::Task::kRetrieval))
    return Invalid("twoTower is the one built-in model for retrieval, and has no other task");
  const bool needs_candidate = has_towers || settings.type == "din";
  if ((needs_candidate || !settings.tables.empty()) && settings.ids.size() != settings.id_features)
    return Invalid("a %s model needs `ids` to describe all of its id features", settings.type);
  if (needs_candidate &&
      std::ranges::none_of(settings.ids, &ModelSettings::IdFeature::is_candidate))
    return Invalid("a %s model needs one of its `ids` to be the candidate", settings.type);
  if (std::isnan(settings.dropout) || settings.dropout < 0 || settings.dropout >= 1 ||
      settings.experts == 0)
    return Invalid("dropout must be from 0 to below 1, and experts at least 1");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Network>> Network::Create(const ModelSettings& settings) {
  SHOAL_ASSIGN_OR_RETURN(const Isa isa, ChooseIsa(settings.instruction_set));
  std::vector<std::string> types;
  for (const Architecture& architecture : Architectures()) {
    if (types.emplace_back(architecture.type) != settings.type) continue;
    SHOAL_RETURN_IF_ERROR(CheckSettings(settings));
    return std::make_unique<Network>(settings, architecture, *isa.kernels);
  }
  return Invalid("there is no built-in model %s; %s", Quoted(settings.type),
                 Suggestion(settings.type, types));
}

Network::Network(ModelSettings settings, const Architecture& architecture, const Kernels& kernels)
    : settings_(std::move(settings)),
      tables_(settings_, architecture.embedding_radius > 0 ? settings_.embedding_dim : 0,
              architecture.has_first_order ? settings_.objective.outputs : 0,
              architecture.embedding_radius),
      graph_(kernels),
      units_(settings_),
      in_batch_(graph_) {
  Build(architecture, settings_, tables_, graph_);
}

void Network::Forward(const Pass& pass) {
  tables_.Locate(pass.batch, pass.weights);
  graph_.Forward(pass);
  scores_.assign(graph_.output().values().begin(), graph_.output().values().end());
}

absl::StatusOr<std::span<const float>> Network::Score(const Batch& batch,
                                                      const Parameters& weights) {
  if (batch.size() == 0) return std::span<const float>();
  Forward({batch, weights});
  units_.ToScores(scores_);
  return scores_;
}

std::span<const float> Network::ScoreInContext(const Batch& batch, const Parameters& weights) {
  Forward({.batch = batch, .weights = weights, .has_context = true});
  units_.ToScores(scores_);
  return scores_;
}

absl::StatusOr<double> Network::Differentiate(const Batch& batch, const Parameters& weights,
                                              float scale, Parameters& gradient) {
  if (batch.size() == 0) return 0;
  const Pass pass{batch, weights, /*is_training=*/true, settings_.bfloat16_arithmetic};
  Forward(pass);
  const double loss = settings_.objective.task == Objective::Task::kRetrieval
                          ? in_batch_.Differentiate(batch, scale, scores_)
                          : units_.Differentiate(batch, scale, scores_);
  graph_.output().AddGradient(scores_);
  graph_.Backward(pass, gradient);
  return loss;
}

std::span<const float> Network::LastScores() {
  if (settings_.dropout > 0) return {};
  scores_.assign(graph_.output().values().begin(), graph_.output().values().end());
  units_.ToScores(scores_);
  return scores_;
}

std::map<std::string, std::vector<Axis>> Network::Axes() const {
  std::map<std::string, std::vector<Axis>> axes = graph_.axes();
  for (const Tables::Table& table : tables_.all()) {
    axes[table.name + "/embeddings"] = {Units(table.dim)};
    axes[table.name + "/weights"] = {OneEach(Columns::Kind::kOutput, table.first_order)};
  }
  return axes;
}

absl::StatusOr<std::unique_ptr<Model>> MakeBuiltInModel(const ModelSettings& settings) {
  return Network::Create(settings);
}

}  // namespace shoal
