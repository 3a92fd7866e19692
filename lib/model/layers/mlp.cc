#include "lib/model/layers/mlp.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/str_cat.h"

namespace shoal {

using Sparse = Product::Sparse;

Mlp::Mlp(const Kernels& kernels, size_t inputs, std::span<const int> hidden, size_t outputs)
    : kernels_(kernels) {
  for (const size_t width : hidden) {
    layers_.push_back({.inputs = inputs, .outputs = width, .offset = weight_count_});
    weight_count_ += (inputs + 1) * width;
    inputs = width;
  }
  layers_.push_back({.inputs = inputs, .outputs = outputs, .offset = weight_count_});
  weight_count_ += inputs * outputs;
}

void Mlp::Declare(const std::string& name, Part part, std::vector<Weights>& dense) const {
  for (size_t i = 0; i < layers_.size(); ++i) {
    const auto inputs = static_cast<int64_t>(layers_[i].inputs);
    const auto outputs = static_cast<int64_t>(layers_[i].outputs);
    const std::string prefix = layers_.size() == 1 ? name : absl::StrCat(name, "/", i);
    // Glorot's rule. A lone first-order sum has no symmetry to break.
    const float radius =
        part == Part::kWide ? 0 : std::sqrt(6.0F / static_cast<float>(inputs + outputs));
    dense.push_back({prefix + "/weights", {inputs, outputs}, part, radius});
    if (i + 1 < layers_.size())
      dense.push_back(
          {.name = prefix + "/bias", .shape = {outputs}, .part = part, .is_bias = true});
  }
}

void Mlp::AddScores(const float* weights, const float* input, std::span<float> scores) {
  const size_t records = scores.size() / layers_.back().outputs;
  input_ = input;
  for (Layer& layer : layers_) {
    const bool hidden = &layer != &layers_.back();
    const float* matrix = weights + layer.offset;
    layer.activations.resize(records * layer.outputs);
    Multiply({.m = records,
              .n = layer.outputs,
              .k = layer.inputs,
              .a = {input, layer.inputs},
              .b = {matrix, layer.outputs},
              .c = layer.activations.data(),
              .c_stride = layer.outputs,
              .bias = hidden ? matrix + layer.inputs * layer.outputs : nullptr,
              .relu = hidden,
              .sparse = hidden && &layer != &layers_.front() ? Sparse::kA : Sparse::kNeither,
              .bfloat16 = hidden && bfloat16_});
    input = layer.activations.data();
  }
  std::ranges::transform(scores, layers_.back().activations, scores.begin(), std::plus());
}

void Mlp::Backward(const float* weights, std::span<const float> score_gradients, float* gradients,
                   float* input_gradients, size_t input_columns) {
  const size_t records = score_gradients.size() / layers_.back().outputs;
  const float* upstream = score_gradients.data();
  for (size_t i = layers_.size(); i-- > 0;) {
    const Layer& layer = layers_[i];
    const bool hidden = i + 1 < layers_.size();
    float* below = i == 0 ? nullptr : layers_[i - 1].activations.data();
    Multiply({.m = layer.inputs,
              .n = layer.outputs,
              .k = records,
              .a = {i == 0 ? input_ : below, layer.inputs, /*transposed=*/true},
              .b = {upstream, layer.outputs},
              .c = gradients + layer.offset,
              .c_stride = layer.outputs,
              .sparse = hidden ? Sparse::kB : Sparse::kNeither,
              .bfloat16 = hidden && bfloat16_});
    if (hidden) {
      kernels_.sum_columns(upstream, records, layer.outputs,
                           gradients + layer.offset + layer.inputs * layer.outputs);
    }
    Multiply({.m = records,
              .n = i == 0 ? input_columns : layer.inputs,
              .k = layer.outputs,
              .a = {upstream, layer.outputs},
              .b = {weights + layer.offset, layer.outputs, /*transposed=*/true},
              .c = i == 0 ? input_gradients : below,
              .c_stride = layer.inputs,
              .gate = below,
              .sparse = hidden ? Sparse::kA : Sparse::kNeither,
              .bfloat16 = hidden && bfloat16_});
    upstream = below;
  }
}

void Mlp::Multiply(const Product& product) {
  scratch_.resize(std::max(scratch_.size(), ProductScratch(product)));
  kernels_.multiply(product, scratch_.data());
}

}  // namespace shoal
