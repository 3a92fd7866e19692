#include "lib/model/network.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "lib/core/repeated.h"
#include "lib/core/spec.h"
#include "lib/model/loss.h"
#include "lib/model/mlp.h"

namespace shoal {
namespace {

constexpr float kEmbeddingRadius = 0.01F;

// The dense weights are the MLP's, then one for each numeric feature, then the bias.
class Network final : public Model {
 public:
  Network(const pb::ModelSpec& model, const Features& features, const Kernels& kernels)
      : kernels_(kernels),
        task_(model.task()),
        has_bias_(model.bias()),
        has_pairs_(model.type() == pb::ModelSpec::fm || model.type() == pb::ModelSpec::deepfm),
        numerics_(features.numerics.size()),
        categoricals_(features.categoricals.size()),
        dim_(model.type() == pb::ModelSpec::linear ? 0 : model.embedding_dim()),
        wide_(kernels, numerics_, {}) {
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

  std::span<const Key> Uses(const Batch& batch, int /*table*/) const override { return batch.keys; }

  std::span<const float> Score(const Batch& batch, std::span<const KeySet> keys,
                               const Parameters& weights) override {
    const size_t records = batch.size();
    scores_.resize(records);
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
    Score(batch, keys, weights);
    double loss = 0;
    std::vector<float>& slopes = scores_;
    for (size_t i = 0; i < scores_.size(); ++i) {
      loss += LossFor(task_, scores_[i], batch.labels[i]);
      slopes[i] = scale * (PredictionFor(task_, scores_[i]) - batch.labels[i]);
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
    gradient.tables.resize(1);
    gradient.tables[0].assign(weights.tables[0].size(), 0);
    kernels_.scatter(LookupsOf(batch, keys, weights), slopes.data(), gradient.tables[0].data());
    return loss;
  }

 private:
  size_t deep_inputs() const { return categoricals_ * dim_ + numerics_; }
  size_t wide_offset() const { return deep_ ? deep_->weight_count() : 0; }

  Lookups LookupsOf(const Batch& batch, std::span<const KeySet> keys, const Parameters& weights) {
    return {.records = batch.labels.size(),
            .features = categoricals_,
            .dim = dim_,
            .positions = keys[0].positions().data(),
            .rows = weights.tables[0].data(),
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
  std::optional<Mlp> deep_;

  std::vector<float> scores_;
  std::vector<float> embedding_sums_;
  std::vector<float> deep_input_;  // And then its gradient.
};

}  // namespace

pb::ModelLayout NetworkLayout(const pb::JobSpec& spec, const pb::Statistics& statistics) {
  return Network(spec.model(), Features(spec.data()), baseline::kKernels)
      .Layout(statistics.label_mean());
}

std::unique_ptr<Model> MakeNetwork(const pb::JobSpec& spec, const Kernels& kernels) {
  return std::make_unique<Network>(spec.model(), Features(spec.data()), kernels);
}

}  // namespace shoal
