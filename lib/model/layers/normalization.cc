#include "lib/model/layers/normalization.h"

#include <cmath>
#include "lib/model/layers/arrays.h"

namespace shoal {
namespace {

constexpr float kAddedVariance = 1e-5F;  // It is ONNX's and PyTorch's default too.
constexpr float kAddedSquare = 1e-12F;

}  // namespace

LayerNorm::LayerNorm(Graph& graph, Signal& input, const std::string& name)
    : Layer(input.axis),
      kernels_(graph.kernels()),
      input_(input),
      scale_(graph.Declare({.name = name + "/scale", .center = 1, .is_bias = true}, {input.axis})),
      shift_(graph.Declare({.name = name + "/shift", .is_bias = true}, {input.axis})),
      shares_(input.width, 1 / static_cast<float>(input.width)) {
  output.is_rectified = true;
}

void LayerNorm::Forward(const Pass& pass) {
  const size_t width = output.width;
  float* const out = output.Begin(input_.rows()).data();
  standardized_.resize(input_.values().size());
  inverse_deviations_.resize(input_.rows());
  for (size_t row = 0; row < input_.rows(); ++row) {
    auto x = ArrayOf(&standardized_[row * width], width);
    x = ArrayOf(input_.row(row), width) - kernels_.dot(input_.row(row), shares_.data(), width);
    const float variance = kernels_.dot(x.data(), x.data(), width) * shares_[0];
    x *= inverse_deviations_[row] = 1 / std::sqrt(variance + kAddedVariance);
    ArrayOf(out + row * width, width) =
        (x * ArrayOf(scale_.In(pass.weights), width) + ArrayOf(shift_.In(pass.weights), width))
            .max(0.0F);
  }
}

void LayerNorm::Backward(const Pass& pass, Parameters& gradient) {
  const size_t width = output.width;
  float* const slopes = output.gradient().data();
  kernels_.gate(output.row(0), output.values().size(), slopes);
  kernels_.sum_columns(slopes, output.rows(), width, shift_.In(gradient));
  input_.AddGradientBy([&](std::span<float> of_input) {
    for (size_t row = 0; row < output.rows(); ++row) {
      const auto x = ArrayOf(&standardized_[row * width], width);
      auto slope = ArrayOf(slopes + row * width, width);
      ArrayOf(scale_.In(gradient), width) += slope * x;
      slope *= ArrayOf(scale_.In(pass.weights), width);
      const float mean = kernels_.dot(slope.data(), shares_.data(), width);
      const float along = kernels_.dot(slope.data(), x.data(), width) * shares_[0];
      ArrayOf(&of_input[row * width], width) =
          (slope - mean - x * along) * inverse_deviations_[row];
    }
  });
}

OnnxWriter::Value LayerNorm::Export(OnnxWriter& onnx) {
  return onnx.Op("Relu", {onnx.Op("LayerNormalization", {input_.onnx, onnx.Dense(scale_.name),
                                                         onnx.Dense(shift_.name)})});
}

void FixedLength::Forward(const Pass& /*pass*/) {
  const size_t width = output.width;
  float* const out = output.Begin(input_.rows()).data();
  factors_.resize(input_.rows());
  for (size_t row = 0; row < input_.rows(); ++row) {
    const float* x = input_.row(row);
    // An id that waits for admission has zeros, and a huge gradient would use up its Adagrad steps.
    const float squares = kernels_.dot(x, x, width);
    factors_[row] = squares == 0 ? length_ : length_ / std::sqrt(squares + kAddedSquare);
    ArrayOf(out + row * width, width) = ArrayOf(x, width) * factors_[row];
  }
}

void FixedLength::Backward(const Pass& /*pass*/, Parameters& /*gradient*/) {
  const size_t width = output.width;
  input_.AddGradientBy([&](std::span<float> of_input) {
    for (size_t row = 0; row < output.rows(); ++row) {
      const auto slope = ArrayOf(&output.gradient()[row * width], width);
      const float along = kernels_.dot(slope.data(), output.row(row), width) / (length_ * length_);
      ArrayOf(&of_input[row * width], width) =
          (slope - ArrayOf(output.row(row), width) * along) * factors_[row];
    }
  });
}

OnnxWriter::Value FixedLength::Export(OnnxWriter& onnx) {
  const auto squares = onnx.Unsqueeze(onnx.Sum(onnx.Op("Mul", {input_.onnx, input_.onnx}), 1), 1);
  const auto length = onnx.Op("Sqrt", {onnx.Op("Add", {squares, onnx.Scalar(kAddedSquare)})});
  return onnx.Op("Mul", {input_.onnx, onnx.Op("Div", {onnx.Scalar(length_), length})});
}

}  // namespace shoal
