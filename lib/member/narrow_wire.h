#pragma once

#include <span>
#include <vector>

#include "lib/model/kernels/kernels.h"

// Weights and gradients as bfloat16, two to each float of an attachment.
namespace shoal {

constexpr size_t NarrowSizeOf(size_t values) { return (values + 1) / 2; }

// `narrow` must have the size for these values.
inline void NarrowForWire(const Kernels& kernels, std::span<const float> values,
                          std::span<float> narrow) {
  if (values.empty()) return;
  narrow.back() = 0;  // Half of it may be left over.
  kernels.narrow(Half::kBfloat16, values.data(), values.size(), /*seed=*/0, narrow.data());
}

// `narrow` must hold `count` values. They are returned in `buffer`.
inline std::span<const float> WidenFromWire(const Kernels& kernels, std::span<const float> narrow,
                                            size_t count, std::vector<float>& buffer) {
  buffer.resize(count);
  kernels.widen(Half::kBfloat16, narrow.data(), count, buffer.data());
  return buffer;
}

}  // namespace shoal
