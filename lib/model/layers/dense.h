#pragma once

#include <optional>

#include "lib/model/layers/graph.h"
#include "lib/model/layers/shared_columns.h"

namespace shoal {

// The input times NAME/weights, and then perhaps NAME/bias and a ReLU.
class Dense final : public Layer {
 public:
  struct Options {
    std::string name;
    Axis outputs;
    bool has_bias = false;
    bool has_relu = false;
    Part part = Part::kDense;
    // If set, every weight starts at this. Otherwise they are drawn by Glorot's rule.
    std::optional<float> first_value;
  };

  Dense(Graph& graph, Signal& input, const Options& options);

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  Graph& graph_;
  Signal& input_;
  DenseVariable weights_;
  std::optional<DenseVariable> bias_;
  SharedColumns shared_;
};

}  // namespace shoal
