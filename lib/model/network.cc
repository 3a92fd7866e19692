// The built-in models. The ids of all features live in one table, which their keys keep apart.
#include <algorithm>
#include <array>
#include <functional>
#include <optional>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/model/isa.h"
#include "lib/model/label_units.h"
#include "lib/model/layers/cross.h"
#include "lib/model/layers/mlp.h"
#include "lib/model/layers/pairs.h"
#include "lib/model/layers/pooling.h"
#include "shoal/model.h"

namespace shoal {
namespace {

// The terms whose sum, with the bias, is a model's score.
struct Terms {
  const char* type;
  bool first_order, pairwise, deep, crossed;
  float embedding_radius;
};

// mf has nothing but its products to learn from, and those of tiny embeddings hardly move.
constexpr std::array<Terms, 7> kModels = {{{"linear", true, false, false, false, 0},
                                           {"fm", true, true, false, false, 0.01F},
                                           {"mf", true, true, false, false, 0.1F},
                                           {"mlp", false, false, true, false, 0.01F},
                                           {"wideDeep", true, false, true, false, 0.01F},
                                           {"deepfm", true, true, true, false, 0.01F},
                                           {"dcn", false, false, true, true, 0.01F}}};

// The dense weights are those of the MLP, the cross network, the pairs and the numeric features,
// where it has them, and then the bias.
class Network final : public Model {
 public:
  Network(const ModelSettings& settings, const Terms& terms, const Kernels& kernels)
      : settings_(settings),
        kernels_(kernels),
        terms_(terms),
        outputs_(settings.objective.outputs),
        dim_(terms.pairwise || terms.deep ? settings.embedding_dim : 0),
        first_order_(terms.first_order ? outputs_ : 0),
        fuses_pairs_(terms.pairwise && outputs_ == 1),
        pooling_(dim_, dim_ + first_order_, fuses_pairs_ && settings.sparse_format) {
    if (!settings.label_scales.empty()) units_.emplace(settings);
    if (terms.deep)
      cross_at_ = deep_.emplace(kernels, deep_inputs(), settings.hidden, outputs_).weight_count();
    if (terms.crossed) cross_.emplace(kernels, deep_inputs(), settings.cross_layers, outputs_);
    if (terms.pairwise && !fuses_pairs_) pairs_.emplace(kernels, dim_, outputs_);
    if (terms.first_order && settings.numerics > 0)
      wide_.emplace(kernels, settings.numerics, std::span<const int>(), outputs_);
    pairs_at_ = cross_at_ + (cross_ ? cross_->weight_count() : 0);
    wide_at_ = pairs_at_ + (pairs_ ? pairs_->weight_count() : 0);
    bias_at_ = wide_at_ + (wide_ ? wide_->weight_count() : 0);
  }

  Layout Declare() const override {
    Layout layout{.tables = {{"ids"}}};
    std::vector<Weights>& row = layout.tables[0].row;
    if (dim_ > 0)
      row.push_back(
          {"embeddings", {static_cast<int64_t>(dim_)}, Part::kEmbeddings, terms_.embedding_radius});
    if (first_order_ > 0)
      row.push_back({"weights", {static_cast<int64_t>(first_order_)}, Part::kWide});
    if (deep_) deep_->Declare("deep", Part::kDense, layout.dense);
    if (cross_) cross_->Declare(layout.dense);
    if (pairs_) pairs_->Declare(layout.dense);
    if (wide_) wide_->Declare("numeric", Part::kWide, layout.dense);
    for (size_t k = 0; settings_.bias && k < outputs_; ++k) {
      layout.dense.push_back(
          {.name = outputs_ == 1 ? "bias" : absl::StrFormat("bias/%d", k),
           .shape = {1},
           .part = Part::kWide,
           .center = !units_ && k < settings_.mean_scores.size() ? settings_.mean_scores[k] : 0,
           .is_bias = true});
    }
    return layout;
  }

  absl::StatusOr<std::span<const float>> Score(const Batch& batch,
                                               const Parameters& weights) override {
    if (deep_) deep_->UseBfloat16(false);
    Forward(batch, weights);
    if (units_) units_->ToScores(scores_);
    return scores_;
  }

  absl::StatusOr<double> Differentiate(const Batch& batch, const Parameters& weights, float scale,
                                       Parameters& gradient) override {
    if (batch.size() == 0) return 0;
    if (deep_) deep_->UseBfloat16(settings_.bfloat16_arithmetic);
    Forward(batch, weights);
    const double loss = units_ ? units_->Differentiate(batch, scale, scores_)
                               : settings_.objective.Differentiate(batch, scale, scores_);
    BackwardThroughLayers(batch, weights.dense.data(), gradient.dense.data());
    BackwardToRows(batch, weights, gradient);
    return loss;
  }

 private:
  static bool HasLists(const Batch& batch) { return !batch.ids.ends.empty(); }
  size_t embedded() const { return settings_.id_features * dim_; }
  size_t deep_inputs() const { return embedded() + settings_.numerics; }

  void Forward(const Batch& batch, const Parameters& weights) {
    const size_t records = batch.size();
    scores_.assign(records * outputs_, 0);
    if (records == 0) return;
    if (HasLists(batch)) pooling_.Forward(batch.ids, weights.rows_used[0], weights.tables[0]);
    if (fuses_pairs_) embedding_sums_.resize(records * dim_);
    if (deep_) deep_input_.resize(records * deep_inputs());
    kernels_.gather(LookupsOf(batch, weights), scores_.data());
    const float* dense = weights.dense.data();
    if (deep_) {
      for (size_t record = 0; record < records; ++record) {
        std::ranges::copy(batch.numerics.subspan(record * settings_.numerics, settings_.numerics),
                          deep_input_.data() + record * deep_inputs() + embedded());
      }
      deep_->AddScores(dense, deep_input_.data(), scores_);
    }
    if (cross_) cross_->AddScores(dense + cross_at_, deep_input_.data(), scores_);
    if (pairs_) pairs_->AddScores(dense + pairs_at_, PairTermsOf(batch, weights), scores_);
    if (wide_) wide_->AddScores(dense + wide_at_, batch.numerics.data(), scores_);
    for (size_t k = 0; settings_.bias && k < outputs_; ++k) {
      for (size_t at = k; at < scores_.size(); at += outputs_) scores_[at] += dense[bias_at_ + k];
    }
  }

  // By now `scores_` holds their gradients. The MLP goes last, since it overwrites its input.
  void BackwardThroughLayers(const Batch& batch, const float* dense, float* gradient) {
    if (settings_.bias)
      kernels_.sum_columns(scores_.data(), batch.size(), outputs_, gradient + bias_at_);
    if (wide_) wide_->Backward(dense + wide_at_, scores_, gradient + wide_at_, nullptr, 0);
    std::span<const float> from_cross;
    if (cross_) from_cross = cross_->Backward(dense + cross_at_, scores_, gradient + cross_at_);
    if (deep_) deep_->Backward(dense, scores_, gradient, deep_input_.data(), embedded());
    std::ranges::transform(from_cross, deep_input_, deep_input_.begin(), std::plus());
  }

  void BackwardToRows(const Batch& batch, const Parameters& weights, Parameters& gradient) {
    if (HasLists(batch)) pooled_gradient_.assign(pooling_.pooled().size(), 0);
    float* looked_up = (HasLists(batch) ? pooled_gradient_ : gradient.tables[0]).data();
    kernels_.scatter(LookupsOf(batch, weights), scores_.data(), looked_up);
    if (pairs_) {
      pairs_->Backward(&weights.dense[pairs_at_], PairTermsOf(batch, weights), scores_,
                       &gradient.dense[pairs_at_],
                       settings_.sparse_format ? gradient.tables[0].data() : looked_up);
    }
    if (HasLists(batch))
      pooling_.Backward(batch.ids, weights.rows_used[0], weights.tables[0], pooled_gradient_,
                        gradient.tables[0]);
  }

  Lookups LookupsOf(const Batch& batch, const Parameters& weights) {
    return {
        .records = batch.weights.size(),
        .features = settings_.id_features,
        .dim = dim_,
        .outputs = first_order_,
        .positions = HasLists(batch) ? pooling_.positions().data() : weights.rows_used[0].data(),
        .rows = (HasLists(batch) ? pooling_.pooled() : weights.tables[0]).data(),
        .sums = fuses_pairs_ ? embedding_sums_.data() : nullptr,
        .concatenated = deep_ ? deep_input_.data() : nullptr,
        .concatenated_stride = deep_inputs()};
  }

  Pairs::Terms PairTermsOf(const Batch& batch, const Parameters& weights) const {
    const size_t width = dim_ + first_order_;
    if (HasLists(batch) && !settings_.sparse_format)
      return {pooling_.pooled(), width, pooling_.positions(), {}, {}, settings_.id_features};
    return {weights.tables[0], width,          weights.rows_used[0],
            batch.ids.weights, batch.ids.ends, settings_.id_features};
  }

  const ModelSettings settings_;
  const Kernels& kernels_;
  const Terms terms_;
  const size_t outputs_;
  const size_t dim_;
  const size_t first_order_;  // Weights in each row.
  const bool fuses_pairs_;    // Into the look-ups.
  Pooling pooling_;
  std::optional<LabelUnits> units_;
  std::optional<Mlp> deep_;
  std::optional<CrossNetwork> cross_;
  std::optional<Pairs> pairs_;
  std::optional<Mlp> wide_;
  size_t cross_at_ = 0;
  size_t pairs_at_;
  size_t wide_at_;
  size_t bias_at_;

  std::vector<float> scores_;
  std::vector<float> pooled_gradient_;
  std::vector<float> embedding_sums_;
  std::vector<float> deep_input_;  // And then its gradient.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> MakeBuiltInModel(const ModelSettings& settings) {
  SHOAL_ASSIGN_OR_RETURN(const Isa isa, ChooseIsa(settings.instruction_set));
  if (const size_t scales = settings.label_scales.size();
      scales > 0 && (settings.objective.task != Objective::Task::kRegression ||
                     scales != settings.objective.outputs))
    return Invalid("label_scales must be empty, or have one for each output of a regression");
  std::vector<std::string> types;
  for (const Terms& terms : kModels) {
    if (settings.type == terms.type)
      return std::make_unique<Network>(settings, terms, *isa.kernels);
    types.emplace_back(terms.type);
  }
  return Invalid("there is no built-in model %s; %s", Quoted(settings.type),
                 Suggestion(settings.type, types));
}

}  // namespace shoal
