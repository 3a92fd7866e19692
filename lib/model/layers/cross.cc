#include "lib/model/layers/cross.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"

namespace shoal {

CrossNetwork::CrossNetwork(const Kernels& kernels, size_t inputs, int layers, size_t outputs)
    : kernels_(kernels),
      inputs_(inputs),
      outputs_(outputs),
      layers_(layers, Layer{Mlp(kernels, inputs, {}, 1)}),
      top_(kernels, inputs, {}, outputs) {}

// Each w starts at 0, and so each layer as the identity: products of random terms would start huge.
void CrossNetwork::Declare(std::vector<Weights>& dense) const {
  const auto size = static_cast<int64_t>(inputs_);
  for (size_t i = 0; i < layers_.size(); ++i) {
    dense.push_back({absl::StrCat("cross/", i, "/weights"), {size}});
    dense.push_back({.name = absl::StrCat("cross/", i, "/bias"), .shape = {size}, .is_bias = true});
  }
  dense.push_back({"cross/output/weights", {size, static_cast<int64_t>(outputs_)}});
}

void CrossNetwork::AddScores(const float* weights, const float* input, std::span<float> scores) {
  const size_t records = scores.size() / outputs_;
  const float* below = input_ = input;
  for (Layer& layer : layers_) {
    layer.dots.assign(records, 0);
    layer.dot.AddScores(weights, below, layer.dots);
    layer.result.resize(records * inputs_);
    const float* bias = weights + inputs_;
    for (size_t record = 0, at = 0; record < records; ++record) {
      for (size_t i = 0; i < inputs_; ++i, ++at)
        layer.result[at] = input[at] * layer.dots[record] + bias[i] + below[at];
    }
    below = layer.result.data();
    weights += OffsetOf(1);
  }
  top_.AddScores(weights, below, scores);
}

std::span<const float> CrossNetwork::Backward(const float* weights,
                                              std::span<const float> score_gradients,
                                              float* gradients) {
  const size_t records = score_gradients.size() / outputs_;
  upstream_.resize(records * inputs_);
  input_gradients_.assign(upstream_.size(), 0);
  const size_t top = OffsetOf(layers_.size());
  top_.Backward(weights + top, score_gradients, gradients + top, upstream_.data(), inputs_);
  for (size_t l = layers_.size(); l-- > 0;) {
    Layer& layer = layers_[l];
    const float* w = weights + OffsetOf(l);
    kernels_.sum_columns(upstream_.data(), records, inputs_, gradients + OffsetOf(l) + inputs_);
    for (size_t record = 0; record < records; ++record) {
      const size_t at = record * inputs_;
      float slope = 0;
      for (size_t i = 0; i < inputs_; ++i) slope += upstream_[at + i] * input_[at + i];
      for (size_t i = 0; i < inputs_; ++i) {
        input_gradients_[at + i] += upstream_[at + i] * layer.dots[record];
        upstream_[at + i] += slope * w[i];
      }
      layer.dots[record] = slope;
    }
    layer.dot.Backward(w, layer.dots, gradients + OffsetOf(l), nullptr, 0);
  }
  std::ranges::transform(input_gradients_, upstream_, input_gradients_.begin(), std::plus());
  return input_gradients_;
}

}  // namespace shoal
