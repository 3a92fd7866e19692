#include "lib/model/layers/joins.h"

#include "absl/strings/str_cat.h"
#include "lib/model/layers/arrays.h"

namespace shoal {
namespace {

Axis AxisOf(const Signals& inputs) {
  Axis axis;
  for (const Signal* input : inputs)
    axis.insert(axis.end(), input->axis.begin(), input->axis.end());
  return axis;
}

// A term without a name is one that a model without ids has nothing for.
std::vector<OnnxWriter::Value> OnnxNamesOf(const Signals& inputs) {
  std::vector<OnnxWriter::Value> names;
  for (const Signal* input : inputs) {
    if (!input->onnx.empty()) names.push_back(input->onnx);
  }
  return names;
}

}  // namespace

Concat::Concat(Graph& /*graph*/, const Signals& inputs) : Layer(AxisOf(inputs)), inputs_(inputs) {
  output.maker_is_done_with_values = true;
}

void Concat::Forward(const Pass& pass) {
  float* out = output.Begin(pass.records()).data();
  for (size_t row = 0; row < pass.records(); ++row) {
    for (const Signal* input : inputs_) out = std::copy_n(input->row(row), input->width, out);
  }
}

void Concat::Backward(const Pass& pass, Parameters& /*gradient*/) {
  const float* slopes = output.gradient().data();
  for (Signal* input : inputs_) {
    input->AddGradientBy([&](std::span<float> of_input) {
      for (size_t row = 0; row < pass.records(); ++row)
        std::copy_n(slopes + row * output.width, input->width, &of_input[row * input->width]);
    });
    slopes += input->width;
  }
}

OnnxWriter::Value Concat::Export(OnnxWriter& onnx) { return onnx.Concat(OnnxNamesOf(inputs_), 1); }

void MultiplyAdd::Forward(const Pass& pass) {
  auto out = ArrayOf(output.Begin(pass.records()));
  const auto product = ArrayOf(inputs_[0]->values()) * ArrayOf(inputs_[1]->values()) * scale_;
  if (inputs_.size() == 2) {
    out = product;
  } else {
    out = product + ArrayOf(inputs_[2]->values());
  }
}

void MultiplyAdd::Backward(const Pass& /*pass*/, Parameters& /*gradient*/) {
  for (const int factor : {0, 1}) {
    inputs_[factor]->AddGradientBy([&](std::span<float> of_input) {
      ArrayOf(of_input) =
          ArrayOf(output.gradient()) * ArrayOf(inputs_[1 - factor]->values()) * scale_;
    });
  }
  if (inputs_.size() > 2) inputs_[2]->AddGradient(output.gradient());
}

OnnxWriter::Value MultiplyAdd::Export(OnnxWriter& onnx) {
  auto product = onnx.Op("Mul", {inputs_[0]->onnx, inputs_[1]->onnx});
  if (scale_ != 1) product = onnx.Op("Mul", {product, onnx.Scalar(scale_)});
  return inputs_.size() == 2 ? product : onnx.Op("Add", {product, inputs_[2]->onnx});
}

Sum::Sum(Graph& graph, const Signals& terms, std::span<const float> biases)
    : Layer(terms[0]->axis), kernels_(graph.kernels()), terms_(terms) {
  for (size_t k = 0; k < biases.size(); ++k) {
    const DenseVariable bias =
        graph.Declare({.name = biases.size() == 1 ? "bias" : absl::StrCat("bias/", k),
                       .part = Part::kWide,
                       .center = biases[k],
                       .is_bias = true},
                      {Units(1)});
    if (k == 0) first_bias_ = bias;
  }
}

void Sum::Forward(const Pass& pass) {
  const std::span<float> scores = output.Begin(pass.records());
  ArrayOf(scores).setZero();
  for (const Signal* term : terms_) ArrayOf(scores) += ArrayOf(term->values());
  for (size_t k = 0; first_bias_ && k < output.width; ++k) {
    const float bias = first_bias_->In(pass.weights)[k];
    for (size_t at = k; at < scores.size(); at += output.width) scores[at] += bias;
  }
}

void Sum::Backward(const Pass& pass, Parameters& gradient) {
  const std::span<const float> slopes = output.gradient();
  if (first_bias_)
    kernels_.sum_columns(slopes.data(), pass.records(), output.width, first_bias_->In(gradient));
  for (Signal* term : terms_) term->AddGradient(slopes);
}

OnnxWriter::Value Sum::Export(OnnxWriter& onnx) {
  std::vector<OnnxWriter::Value> terms = OnnxNamesOf(terms_);
  if (first_bias_)
    terms.push_back(onnx.Weights(first_bias_->name, static_cast<int64_t>(output.width)));
  return onnx.Op("Sum", terms);
}

}  // namespace shoal
