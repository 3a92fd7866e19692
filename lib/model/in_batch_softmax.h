#pragma once

#include <span>
#include <vector>

#include "lib/model/layers/graph.h"

namespace shoal {

// Retrieval's loss: each query is to pick its own candidate from all of its batch's.
//
// A popular candidate is in many batches, and would be pushed down for that alone. So the logarithm
// of its share is taken off its logit. Another record with the query's own candidate is no
// negative, and is left out.
class InBatchSoftmax {
 public:
  explicit InBatchSoftmax(Graph& graph) : graph_(graph) {}

  // As Objective::Differentiate(), for each record's two vectors.
  double Differentiate(const Batch& batch, float scale, std::span<float> vectors);

 private:
  void ReadLabels(const Batch& batch);
  // Turns a query's logits into their gradients, and returns its loss.
  double DifferentiateRow(const Batch& batch, size_t query, float scale, float* logits) const;

  Graph& graph_;
  std::vector<float> corrections_;
  std::vector<size_t> next_alike_;  // By record: the next with the same candidate, or the size.
  std::vector<float> logits_;
  std::vector<float> slopes_;
  std::vector<float> addend_;
};

}  // namespace shoal
