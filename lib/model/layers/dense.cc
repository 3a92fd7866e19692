#include "lib/model/layers/dense.h"

#include <cmath>

namespace shoal {

Dense::Dense(Graph& graph, Signal& input, const Options& options)
    : Layer(options.outputs), graph_(graph), input_(input) {
  const float radius = std::sqrt(6.0F / static_cast<float>(input.width + output.width));
  weights_ = graph.Declare({.name = options.name + "/weights",
                            .part = options.part,
                            .radius = options.first_value ? 0 : radius,
                            .center = options.first_value.value_or(0)},
                           {input.axis, output.axis});
  if (options.has_bias) {
    bias_ = graph.Declare({.name = options.name + "/bias", .part = options.part, .is_bias = true},
                          {output.axis});
  }
  output.is_rectified = options.has_relu;
  output.maker_is_done_with_values = true;
}

void Dense::Forward(const Pass& pass) {
  const Product product = {
      .m = input_.rows(),
      .n = output.width,
      .k = input_.width,
      .a = {input_.row(0), input_.width},
      .b = {weights_.In(pass.weights), output.width},
      .c = output.Begin(input_.rows()).data(),
      .c_stride = output.width,
      .bias = bias_ ? bias_->In(pass.weights) : nullptr,
      .relu = output.is_rectified,
      .sparse = bias_ && input_.is_rectified ? Product::Sparse::kA : Product::Sparse::kNeither,
      .bfloat16 = bias_ && pass.rounds_products};
  graph_.Multiply(pass.has_context ? shared_.TakeOut(product, graph_.kernels()) : product);
}

void Dense::Backward(const Pass& pass, Parameters& gradient) {
  if (output.rows() == 0) return;
  const std::span<float> slopes = output.gradient();
  if (output.is_rectified && !output.is_overwritten())
    graph_.kernels().gate(output.row(0), slopes.size(), slopes.data());
  const bool is_sparse = output.is_rectified;
  const bool rounds = bias_ && pass.rounds_products;
  graph_.Multiply({.m = input_.width,
                   .n = output.width,
                   .k = output.rows(),
                   .a = {input_.row(0), input_.width, /*transposed=*/true},
                   .b = {slopes.data(), output.width},
                   .c = weights_.In(gradient),
                   .c_stride = output.width,
                   .sparse = is_sparse ? Product::Sparse::kB : Product::Sparse::kNeither,
                   .bfloat16 = rounds});
  if (bias_)
    graph_.kernels().sum_columns(slopes.data(), output.rows(), output.width, bias_->In(gradient));

  const bool overwrites = input_.MayBeOverwritten();
  const auto write = [&](std::span<float> of_input) {
    graph_.Multiply({.m = output.rows(),
                     .n = input_.learnt_columns,
                     .k = output.width,
                     .a = {slopes.data(), output.width},
                     .b = {weights_.In(pass.weights), output.width, /*transposed=*/true},
                     .c = of_input.data(),
                     .c_stride = input_.width,
                     .gate = overwrites && input_.is_rectified ? input_.row(0) : nullptr,
                     .sparse = is_sparse ? Product::Sparse::kA : Product::Sparse::kNeither,
                     .bfloat16 = rounds});
  };
  if (input_.learnt_columns == 0) return;
  overwrites ? write(input_.OverwriteWithGradient()) : input_.AddGradientBy(write);
}

OnnxWriter::Value Dense::Export(OnnxWriter& onnx) {
  if (input_.onnx.empty()) return "";  // The pairs of a model without ids.
  OnnxWriter::Value x = onnx.Op("MatMul", {input_.onnx, onnx.Dense(weights_.name)});
  if (bias_) x = onnx.Op("Add", {x, onnx.Dense(bias_->name)});
  return output.is_rectified ? onnx.Op("Relu", {x}) : x;
}

}  // namespace shoal
