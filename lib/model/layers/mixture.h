#pragma once

#include "lib/model/layers/graph.h"

namespace shoal {

// Weighs experts' outputs by the softmax of a gate, which has a column for each of them.
class Mixture final : public Layer {
 public:
  Mixture(Graph& graph, Signal& gate, const Signals& experts)
      : Layer(experts[0]->axis), kernels_(graph.kernels()), gate_(gate), experts_(experts) {}

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  const Kernels& kernels_;
  Signal& gate_;
  const Signals experts_;
  std::vector<float> shares_;  // Shaped like the gate.
};

}  // namespace shoal
