#pragma once

#include <cstdint>
#include <vector>

#include "lib/model/kernels/kernels.h"
#include "lib/store/row_format.h"
#include "proto/model.pb.h"

namespace shoal {

// How a table's rows are kept in 16 bits a value. Slots are always bfloat16, since sums of squares
// need its range, and an eviction stamp stays as it is. Snapshots hold floats all the same.
class NarrowRows {
 public:
  NarrowRows(const Kernels& kernels, Half half, const RowFormat& format, bool has_stamp)
      : kernels_(&kernels),
        half_(half),
        weights_(format.weights()),
        values_(format.floats()),
        has_stamp_(has_stamp) {}

  // The room that a kept row takes.
  size_t floats() const { return (values_ + 1) / 2 + (has_stamp_ ? 1 : 0); }

  void WidenWeights(const float* kept, float* weights) const {
    kernels_->widen(half_, kept, weights_, weights);
  }
  void Widen(const float* kept, float* row) const;

  // `seed` is as in Kernels::narrow.
  void Narrow(const float* row, uint32_t seed, float* kept) const;

  // To and from a snapshot.
  void WidenAll(pb::Rows& rows) const;
  std::vector<float> NarrowAll(const pb::Rows& rows) const;

 private:
  size_t wide_floats() const { return values_ + (has_stamp_ ? 1 : 0); }

  const Kernels* kernels_;
  Half half_;
  size_t weights_;
  size_t values_;  // With the slots.
  bool has_stamp_;
};

}  // namespace shoal
