#pragma once

#include "lib/model/layers/graph.h"

namespace shoal {

// Gives each row the mean 0 and the variance 1, and then applies NAME/scale, NAME/shift and a ReLU.
class LayerNorm final : public Layer {
 public:
  LayerNorm(Graph& graph, Signal& input, const std::string& name);

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  const Kernels& kernels_;
  Signal& input_;
  const DenseVariable scale_;
  const DenseVariable shift_;
  const std::vector<float> shares_;  // A dot product with them is a row's mean.
  std::vector<float> standardized_;
  std::vector<float> inverse_deviations_;
};

// Scales each row to the same Euclidean length. A row of zeros stays one.
class FixedLength final : public Layer {
 public:
  FixedLength(Graph& graph, Signal& input, float length)
      : Layer(input.axis), kernels_(graph.kernels()), input_(input), length_(length) {}

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  const Kernels& kernels_;
  Signal& input_;
  const float length_;
  std::vector<float> factors_;  // By row.
};

}  // namespace shoal
