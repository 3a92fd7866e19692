#pragma once

#include "lib/model/layers/graph.h"

namespace shoal {

// A layer of Deep & Cross, which turns x into first * (x . NAME/weights) + NAME/bias + x.
class Cross final : public Layer {
 public:
  Cross(Graph& graph, Signal& first, Signal& x, const std::string& name);

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  Graph& graph_;
  Signal& first_;
  Signal& x_;
  const DenseVariable weights_;
  const DenseVariable bias_;
  std::vector<float> dots_;  // By record, and then their gradients.
};

}  // namespace shoal
