#include "lib/model/layers/mixture.h"

#include "lib/model/layers/arrays.h"

namespace shoal {

void Mixture::Forward(const Pass& pass) {
  const std::span<float> out = output.Begin(pass.records());
  ArrayOf(out).setZero();
  shares_.assign(gate_.values().begin(), gate_.values().end());
  for (size_t row = 0; row < pass.records(); ++row) {
    float* const shares = &shares_[row * gate_.width];
    kernels_.softmax(shares, gate_.width);
    for (size_t e = 0; e < gate_.width; ++e)
      kernels_.add_scaled(experts_[e]->row(row), shares[e], output.width, &out[row * output.width]);
  }
}

void Mixture::Backward(const Pass& pass, Parameters& /*gradient*/) {
  const size_t width = output.width;
  const float* const slopes = output.gradient().data();
  gate_.AddGradientBy([&](std::span<float> of_gate) {
    for (size_t row = 0, at = 0; row < pass.records(); ++row) {
      const float mean = kernels_.dot(slopes + row * width, output.row(row), width);
      for (const Signal* expert : experts_) {
        of_gate[at] =
            shares_[at] * (kernels_.dot(slopes + row * width, expert->row(row), width) - mean);
        ++at;
      }
    }
  });
  for (size_t e = 0; e < experts_.size(); ++e) {
    experts_[e]->AddGradientBy([&](std::span<float> of_expert) {
      for (size_t row = 0; row < pass.records(); ++row) {
        ArrayOf(&of_expert[row * width], width) =
            ArrayOf(slopes + row * width, width) * shares_[row * gate_.width + e];
      }
    });
  }
}

OnnxWriter::Value Mixture::Export(OnnxWriter& onnx) {
  std::vector<OnnxWriter::Value> stacked(experts_.size());
  for (size_t e = 0; e < experts_.size(); ++e) stacked[e] = onnx.Unsqueeze(experts_[e]->onnx, 1);
  const auto shares = onnx.Unsqueeze(onnx.Op("Softmax", {gate_.onnx}), 2);
  return onnx.Sum(onnx.Op("Mul", {shares, onnx.Concat(stacked, 1)}), 1);
}

}  // namespace shoal
