#pragma once

#include <span>
#include <vector>

#include "lib/model/layers/mlp.h"

namespace shoal {

// A factorization machine's pairwise term for several outputs. The products of all pairs of a
// record's embeddings are summed dimension by dimension, and each output weighs those sums.
class Pairs {
 public:
  // The embeddings that interact, which are the first `dim` values of rows.
  struct Terms {
    std::span<const float> rows;
    size_t width;
    std::span<const uint32_t> positions;
    std::span<const float> weights;  // By position. Empty for ones.
    std::span<const uint32_t> ends;  // Of each feature's positions. Empty for one each.
    size_t features;                 // In each record.
  };

  Pairs(const Kernels& kernels, size_t dim, size_t outputs)
      : dim_(dim), outputs_(outputs), mix_(kernels, dim, {}, outputs) {}

  void Declare(std::vector<Weights>& dense) const { mix_.Declare("pairs", Part::kDense, dense); }
  size_t weight_count() const { return mix_.weight_count(); }

  void AddScores(const float* weights, const Terms& terms, std::span<float> scores);

  // Sets `gradients`, and adds to those of the rows.
  void Backward(const float* weights, const Terms& terms, std::span<const float> score_gradients,
                float* gradients, float* row_gradients);

 private:
  const size_t dim_;
  const size_t outputs_;
  Mlp mix_;
  std::vector<float> sums_;
  std::vector<float> products_;  // And then their gradients.
};

}  // namespace shoal
