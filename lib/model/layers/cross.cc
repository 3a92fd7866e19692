#include "lib/model/layers/cross.h"

#include <numeric>
#include "lib/model/layers/arrays.h"

namespace shoal {

// The weights start at 0, and so the layer as the identity: products of random terms would start
// huge.
Cross::Cross(Graph& graph, Signal& first, Signal& x, const std::string& name)
    : Layer(x.axis),
      graph_(graph),
      first_(first),
      x_(x),
      weights_(graph.Declare({.name = name + "/weights"}, {x.axis})),
      bias_(graph.Declare({.name = name + "/bias", .is_bias = true}, {x.axis})) {}

void Cross::Forward(const Pass& pass) {
  const size_t width = output.width;
  dots_.resize(pass.records());
  graph_.Multiply({.m = pass.records(),
                   .n = 1,
                   .k = width,
                   .a = {x_.row(0), width},
                   .b = {weights_.In(pass.weights), 1},
                   .c = dots_.data(),
                   .c_stride = 1});
  float* const out = output.Begin(pass.records()).data();
  for (size_t row = 0; row < pass.records(); ++row) {
    ArrayOf(out + row * width, width) = ArrayOf(first_.row(row), width) * dots_[row] +
                                        ArrayOf(bias_.In(pass.weights), width) +
                                        ArrayOf(x_.row(row), width);
  }
}

void Cross::Backward(const Pass& pass, Parameters& gradient) {
  const size_t width = output.width;
  float* const slopes = output.gradient().data();
  graph_.kernels().sum_columns(slopes, pass.records(), width, bias_.In(gradient));
  first_.AddGradientBy([&](std::span<float> of_first) {
    for (size_t row = 0; row < pass.records(); ++row)
      ArrayOf(&of_first[row * width], width) = ArrayOf(slopes + row * width, width) * dots_[row];
  });
  for (size_t row = 0; row < pass.records(); ++row) {
    float* const own = slopes + row * width;
    dots_[row] = std::inner_product(own, own + width, first_.row(row), 0.0F);
    graph_.kernels().add_scaled(weights_.In(pass.weights), dots_[row], width, own);
  }
  x_.AddGradient(output.gradient());
  graph_.Multiply({.m = width,
                   .n = 1,
                   .k = pass.records(),
                   .a = {x_.row(0), width, /*transposed=*/true},
                   .b = {dots_.data(), 1},
                   .c = weights_.In(gradient),
                   .c_stride = 1});
}

OnnxWriter::Value Cross::Export(OnnxWriter& onnx) {
  const auto dot = onnx.Op("MatMul", {x_.onnx, onnx.Unsqueeze(onnx.Dense(weights_.name), 1)});
  const auto crossed = onnx.Op("Mul", {first_.onnx, dot});
  return onnx.Op("Add", {onnx.Op("Add", {crossed, onnx.Dense(bias_.name)}), x_.onnx});
}

}  // namespace shoal
