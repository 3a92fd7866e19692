#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lib/data/features/batch.h"

namespace shoal {

// Sums the weighted rows of each list of keys into one row, so that the kernels see one row for
// each feature. A row is an embedding and then any first-order weights.
class Pooling {
 public:
  // With `pairs_within`, the keys of one list interact as those of two features do. That is what a
  // factorization machine means on libsvm, where all of a record is one list. It needs there to
  // be one first-order weight.
  Pooling(size_t dim, size_t width, bool pairs_within)
      : dim_(dim), width_(width), pairs_within_(pairs_within) {}

  // `positions` says where each key's row is in `rows`.
  void Forward(const KeyLists& ids, std::span<const uint32_t> positions,
               std::span<const float> rows);

  // By list.
  const std::vector<float>& pooled() const { return pooled_; }
  const std::vector<uint32_t>& positions() const { return positions_; }

  // Adds to `gradient` what follows from the gradient of pooled().
  void Backward(const KeyLists& ids, std::span<const uint32_t> positions,
                std::span<const float> rows, std::span<const float> of_pooled,
                std::span<float> gradient) const;

 private:
  const size_t dim_;
  const size_t width_;
  const bool pairs_within_;
  std::vector<float> pooled_;
  std::vector<uint32_t> positions_;
};

}  // namespace shoal
