#pragma once

#include "lib/model/layers/graph.h"

namespace shoal {

// In training, zeroes a share of the values and scales the rest up. The draw depends on the batch's
// seed alone, so a batch that is computed again drops the same ones.
class Dropout final : public Layer {
 public:
  Dropout(Graph& graph, Signal& input, float share);

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  const Kernels& kernels_;
  Signal& input_;
  const float share_;
  const size_t number_;  // Among the graph's layers.
  std::vector<float> factors_;
};

}  // namespace shoal
