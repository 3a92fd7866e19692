#pragma once

#include <optional>

#include "lib/model/layers/graph.h"
#include "lib/model/layers/pairs.h"
#include "lib/model/layers/pooling.h"
#include "lib/model/layers/tables.h"

namespace shoal {

// What FirstOrder, Inputs and Pairs would make of a model's only table, in one pass over its rows.
// A factorization machine does little else, so this decides its speed.
//
// The output is the first-order term. With one output it includes the pairwise term too.
class FusedLookup final : public Layer {
 public:
  struct Options {
    bool has_pairs;
    bool has_inputs;
  };

  FusedLookup(Graph& graph, const ModelSettings& settings, const Tables::Table& table,
              Options options);

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

  // With `has_inputs`: all embeddings, and then all numbers.
  std::optional<Signal> inputs;
  // With `has_pairs` and several outputs: as PairProducts.
  std::optional<Signal> products;

 private:
  Lookups LookupsOf(const Pass& pass, float* concatenated);
  PairProducts::Terms PairTermsOf(const Pass& pass) const;
  OnnxWriter::Value ExportProducts(OnnxWriter& onnx, const OnnxWriter::Rows& rows) const;

  const Kernels& kernels_;
  const Tables::Table table_;
  const size_t features_;
  const size_t numerics_;
  const bool is_sparse_format_;
  const bool fuses_pairs_;
  Pooling pooling_;
  PairProducts pairs_;
  std::vector<float> embedding_sums_;
  std::vector<float> pooled_gradient_;
};

}  // namespace shoal
