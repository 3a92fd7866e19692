#include "lib/model/network.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "lib/core/repeated.h"
#include "lib/core/spec.h"
#include "lib/data/features.h"
#include "lib/model/loss.h"
#include "lib/model/mlp.h"
#include "lib/model/pooling.h"

namespace shoal {
namespace {

constexpr float kEmbeddingRadius = 0.01F;

// The dense weights are the MLP's, then one for each numeric feature, then the bias.
class Network final : public Model {
 public:
  Network(const pb::ModelSpec& model, const Features& features, const pb::Statistics& statistics,
          const Kernels& kernels)
      : kernels_(kernels),
        task_(model.task()),
        has_bias_(model.bias()),
        has_pairs_(model.type() == pb::ModelSpec::fm || model.type() == pb::ModelSpec::deepfm),
        numerics_(features.dense_inputs()),
        categoricals_(features.keyed_inputs(statistics)),
        dim_(model.type() == pb::ModelSpec::linear ? 0 : model.embedding_dim()),
        wide_(kernels, numerics_, {}),
        pooling_(dim_, has_pairs_ && features.is_sparse()) {
    if (HasHiddenLayers(model)) deep_.emplace(kernels, deep_inputs(), View(model.hidden()));
  }

  pb::ModelLayout Layout(double label_mean) const {
    pb::ModelLayout layout;
    const auto declare = [](pb::Variable& variable, const char* name, size_t size) {
      variable.set_name(name);
      variable.add_shape(static_cast<int64_t>(size));
      return variable.mutable_initializer();
    };
    pb::TableLayout& table = *layout.add_tables();
    table.set_name("ids");
    if (dim_ > 0) declare(*table.add_variables(), "embeddings", dim_)->set_radius(kEmbeddingRadius);
    declare(*table.add_variables(), "weights", 1);
    if (deep_) deep_->Declare("deep", layout);
    if (numerics_ > 0) wide_.Declare("numeric", layout);
    if (has_bias_) {
      declare(*layout.add_dense(), "bias", 1)
          ->set_center(static_cast<float>(ScoreForMean(task_, label_mean)));
    }
    return layout;
  }

  std::span<const Key> Uses(const Batch& batch, int /*table*/) const override {
    return batch.ids.keys;
  }

  std::span<const float> Score(const Batch& batch, std::span<const KeySet> keys,
                               const Parameters& weights) override {
    const size_t records = batch.size();
    scores_.resize(records);
    if (records == 0) return scores_;
    if (HasLists(batch)) pooling_.Forward(batch.ids, keys[0].positions(), weights.tables[0]);
    if (has_pairs_) embedding_sums_.resize(records * dim_);
    if (deep_) deep_input_.resize(records * deep_inputs());
    kernels_.gather(LookupsOf(batch, keys, weights), scores_.data());
    if (deep_) {
      for (size_t record = 0; record < records; ++record) {
        std::ranges::copy(batch.numerics.subspan(record * numerics_, numerics_),
                          deep_input_.data() + (record + 1) * deep_inputs() - numerics_);
      }
      deep_->AddScores(weights.dense.data(), deep_input_.data(), scores_);
    }
    if (numerics_ > 0)
      wide_.AddScores(&weights.dense[wide_offset()], batch.numerics.data(), scores_);
    if (has_bias_) {
      for (float& score : scores_) score += weights.dense.back();
    }
    return scores_;
  }

  double Differentiate(const Batch& batch, std::span<const KeySet> keys, const Parameters& weights,
                       float scale, Parameters& gradient) override {
    gradient.tables.resize(1);
    gradient.tables[0].assign(weights.tables[0].size(), 0);
    if (Score(batch, keys, weights).empty()) {
      gradient.dense.assign(weights.dense.size(), 0);
      return 0;
    }
    double loss = 0;
    std::vector<float>& slopes = scores_;
    for (size_t i = 0; i < scores_.size(); ++i) {
      loss += batch.weights[i] * LossFor(task_, scores_[i], batch.labels[i]);
      slopes[i] = scale * batch.weights[i] * (PredictionFor(task_, scores_[i]) - batch.labels[i]);
    }

    gradient.dense.resize(weights.dense.size());
    if (deep_) {
      deep_->Backward(weights.dense.data(), slopes, gradient.dense.data(), deep_input_.data(),
                      categoricals_ * dim_);
    }
    if (numerics_ > 0) {
      wide_.Backward(&weights.dense[wide_offset()], slopes, &gradient.dense[wide_offset()], nullptr,
                     0);
    }
    if (has_bias_) gradient.dense.back() = std::accumulate(slopes.begin(), slopes.end(), 0.0F);
    if (HasLists(batch)) pooled_gradient_.assign(pooling_.pooled().size(), 0);
    kernels_.scatter(LookupsOf(batch, keys, weights), slopes.data(),
                     (HasLists(batch) ? pooled_gradient_ : gradient.tables[0]).data());
    if (HasLists(batch))
      pooling_.Backward(batch.ids, keys[0].positions(), weights.tables[0], pooled_gradient_,
                        gradient.tables[0]);
    return loss;
  }

 private:
  static bool HasLists(const Batch& batch) { return !batch.ids.ends.empty(); }
  size_t deep_inputs() const { return categoricals_ * dim_ + numerics_; }
  size_t wide_offset() const { return deep_ ? deep_->weight_count() : 0; }

  Lookups LookupsOf(const Batch& batch, std::span<const KeySet> keys, const Parameters& weights) {
    return {.records = batch.labels.size(),
            .features = categoricals_,
            .dim = dim_,
            .positions = HasLists(batch) ? pooling_.positions().data() : keys[0].positions().data(),
            .rows = (HasLists(batch) ? pooling_.pooled() : weights.tables[0]).data(),
            .sums = has_pairs_ ? embedding_sums_.data() : nullptr,
            .concatenated = deep_ ? deep_input_.data() : nullptr,
            .concatenated_stride = deep_inputs()};
  }

  const Kernels& kernels_;
  const Task task_;
  const bool has_bias_;
  const bool has_pairs_;
  const size_t numerics_;
  const size_t categoricals_;
  const size_t dim_;
  Mlp wide_;
  Pooling pooling_;
  std::optional<Mlp> deep_;

  std::vector<float> scores_;
  std::vector<float> pooled_gradient_;
  std::vector<float> embedding_sums_;
  std::vector<float> deep_input_;  // And then its gradient.
};

}  // namespace

pb::ModelLayout NetworkLayout(const pb::JobSpec& spec, const pb::Statistics& statistics) {
  return Network(spec.model(), Features(spec.data()), statistics, baseline::kKernels)
      .Layout(statistics.label_mean());
}

std::unique_ptr<Model> MakeNetwork(const pb::JobSpec& spec, const pb::Statistics& statistics,
                                   const Kernels& kernels) {
  return std::make_unique<Network>(spec.model(), Features(spec.data()), statistics, kernels);
}

}  // namespace shoal
