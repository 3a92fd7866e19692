#pragma once

#include "lib/model/layers/graph.h"
#include "lib/model/layers/tables.h"

namespace shoal {

// Some of a record's features, by their positions.
struct FeatureChoice {
  std::vector<int> ids;
  std::vector<int> numbers;
};

// The pooled embeddings of some features of ids, and then some numbers, side by side.
class Inputs final : public Layer {
 public:
  Inputs(Graph& graph, const Tables& tables, FeatureChoice choice);

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  const Kernels& kernels_;
  const Tables& tables_;
  const FeatureChoice choice_;
};

// The sum of the first-order weights of all of a record's ids.
class FirstOrder final : public Layer {
 public:
  FirstOrder(Graph& /*graph*/, const Tables& tables, Axis outputs)
      : Layer(std::move(outputs)), tables_(tables) {}

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  // Calls visit(table, place of a first-order weight, place of its score, its key's weight).
  template <typename Visit>
  void ForEachWeight(const Pass& pass, Visit visit) const;

  const Tables& tables_;
};

}  // namespace shoal
