#include "lib/model/layers/dropout.h"

#include "lib/base/random.h"
#include "lib/model/layers/arrays.h"

namespace shoal {

Dropout::Dropout(Graph& graph, Signal& input, float share)
    : Layer(input.axis),
      kernels_(graph.kernels()),
      input_(input),
      share_(share),
      number_(graph.size()) {
  output.learnt_columns = input.learnt_columns;
  output.is_rectified = input.is_rectified;
  output.maker_is_done_with_values = true;
}

void Dropout::Forward(const Pass& pass) {
  auto out = ArrayOf(output.Begin(input_.rows()));
  if (!pass.is_training) {
    out = ArrayOf(input_.values());
    return;
  }
  // The draws are from [-share, 1 - share), and the steep slope makes a step of their sign.
  factors_.resize(input_.values().size());
  kernels_.draw_uniform(SubSeed(pass.batch.seed, number_), 0, factors_.size(), 0.5F - share_, 0.5F,
                        factors_.data());
  auto factors = ArrayOf(std::span(factors_));
  factors = (factors * 1e30F).max(0.0F).min(1 / (1 - share_));
  out = ArrayOf(input_.values()) * factors;
}

void Dropout::Backward(const Pass& /*pass*/, Parameters& /*gradient*/) {
  input_.AddGradientBy([&](std::span<float> of_input) {
    ArrayOf(of_input) = ArrayOf(output.gradient()) * ArrayOf(std::span(factors_));
  });
}

OnnxWriter::Value Dropout::Export(OnnxWriter& /*onnx*/) { return input_.onnx; }

}  // namespace shoal
