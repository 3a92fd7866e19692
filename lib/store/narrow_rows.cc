#include "lib/store/narrow_rows.h"

#include "lib/base/repeated.h"

namespace shoal {

void NarrowRows::Widen(const float* kept, float* row) const {
  WidenWeights(kept, row);
  kernels_->widen(Half::kBfloat16, reinterpret_cast<const char*>(kept) + 2 * weights_,
                  values_ - weights_, row + weights_);
  if (has_stamp_) row[values_] = kept[floats() - 1];
}

void NarrowRows::Narrow(const float* row, uint32_t seed, float* kept) const {
  kernels_->narrow(half_, row, weights_, seed, kept);
  kernels_->narrow(Half::kBfloat16, row + weights_, values_ - weights_, seed * 3,
                   reinterpret_cast<char*>(kept) + 2 * weights_);
  if (has_stamp_) kept[floats() - 1] = row[values_];
}

void NarrowRows::WidenAll(pb::Rows& rows) const {
  const std::vector<float> kept(rows.values().begin(), rows.values().end());
  rows.clear_values();
  float* row = Extend(*rows.mutable_values(), rows.keys_size() * wide_floats());
  for (size_t at = 0; at < kept.size(); at += floats(), row += wide_floats()) Widen(&kept[at], row);
}

std::vector<float> NarrowRows::NarrowAll(const pb::Rows& rows) const {
  std::vector<float> kept(rows.keys_size() * floats());
  const float* row = rows.values().data();
  for (size_t at = 0; at < kept.size(); at += floats(), row += wide_floats())
    Narrow(row, /*seed=*/0, &kept[at]);
  return kept;
}

}  // namespace shoal
