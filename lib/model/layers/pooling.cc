#include "lib/model/layers/pooling.h"

#include <numeric>

namespace shoal {

// A list's own pairs go into its first-order weight, which is added to the score as it is.
void Pooling::Forward(const KeyLists& ids, std::span<const uint32_t> positions,
                      std::span<const float> rows) {
  pooled_.assign(ids.ends.size() * width_, 0);
  positions_.resize(ids.ends.size());
  std::iota(positions_.begin(), positions_.end(), 0);
  for (size_t list = 0, key = 0; list < ids.ends.size(); ++list) {
    float* sum = &pooled_[list * width_];
    for (; key < ids.ends[list]; ++key) {
      const float* row = &rows[positions[key] * width_];
      const float weight = ids.weights[key];
      if (pairs_within_) sum[dim_] += weight * std::inner_product(row, row + dim_, sum, 0.0F);
      for (size_t i = 0; i < width_; ++i) sum[i] += weight * row[i];
    }
  }
}

void Pooling::Backward(const KeyLists& ids, std::span<const uint32_t> positions,
                       std::span<const float> rows, std::span<const float> of_pooled,
                       std::span<float> gradient) const {
  for (size_t list = 0, key = 0; list < ids.ends.size(); ++list) {
    const float* slope = &of_pooled[list * width_];
    const float* sum = &pooled_[list * width_];
    for (; key < ids.ends[list]; ++key) {
      const float* row = &rows[positions[key] * width_];
      float* out = &gradient[positions[key] * width_];
      const float weight = ids.weights[key];
      for (size_t i = 0; i < width_; ++i) out[i] += weight * slope[i];
      if (!pairs_within_) continue;
      for (size_t i = 0; i < dim_; ++i) out[i] += weight * slope[dim_] * (sum[i] - weight * row[i]);
    }
  }
}

}  // namespace shoal
