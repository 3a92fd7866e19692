#pragma once

#include "lib/model/layers/graph.h"

namespace shoal {

// The products of all pairs of a record's embeddings, summed dimension by dimension. This is a
// factorization machine's pairwise term, before an output weighs the dimensions.
class PairProducts {
 public:
  // The embeddings that interact, which are the first `dim` values of rows.
  struct Terms {
    std::span<const float> rows;
    size_t width;
    std::span<const uint32_t> positions;  // Empty if the rows are in order.
    std::span<const float> weights;       // By position. Empty for ones.
    std::span<const uint32_t> ends;       // Of each feature's positions. Empty for one each.
    size_t features;                      // In each record.
  };

  explicit PairProducts(size_t dim) : dim_(dim) {}

  void Forward(const Terms& terms, std::span<float> products);

  // Adds to the gradients of the rows.
  void Backward(const Terms& terms, std::span<const float> slopes, float* row_gradients) const;

  // `embeddings` is [records, features, dim], and `squares` is the sum of the terms' squares.
  static OnnxWriter::Value Export(OnnxWriter& onnx, const OnnxWriter::Value& embeddings,
                                  const OnnxWriter::Value& squares);

 private:
  const size_t dim_;
  std::vector<float> sums_;
};

// PairProducts, for an input that is embeddings of one width side by side.
class Pairs final : public Layer {
 public:
  Pairs(Graph& /*graph*/, Signal& input, size_t dim)
      : Layer(Units(dim)), input_(input), products_(dim) {}

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  PairProducts::Terms terms() const;

  Signal& input_;
  PairProducts products_;
};

// The dot product of each pair, for the same kind of input. This is DLRM's interaction.
class PairDots final : public Layer {
 public:
  PairDots(Graph& graph, Signal& input);

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  Graph& graph_;
  Signal& input_;
  const size_t count_;  // Of embeddings.
  const size_t dim_;
  std::vector<float> square_;  // One record's dot products or their gradients, each in two places.
};

}  // namespace shoal
