#pragma once

#include <optional>

#include "lib/model/layers/graph.h"

namespace shoal {

// Its inputs side by side.
class Concat final : public Layer {
 public:
  Concat(Graph& graph, const Signals& inputs);

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  const Signals inputs_;
};

// The scaled product of the first two inputs, element by element, plus any third.
class MultiplyAdd final : public Layer {
 public:
  MultiplyAdd(Graph& /*graph*/, const Signals& inputs, float scale = 1)
      : Layer(inputs[0]->axis), inputs_(inputs), scale_(scale) {}

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  const Signals inputs_;
  const float scale_;  // Of the product.
};

// The sum of some terms, in order. In a ranking model's scores a bias for each output follows.
class Sum final : public Layer {
 public:
  // `biases` are the first values, and are empty for none.
  Sum(Graph& graph, const Signals& terms, std::span<const float> biases = {});

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  const Kernels& kernels_;
  const Signals terms_;
  std::optional<DenseVariable> first_bias_;
};

}  // namespace shoal
