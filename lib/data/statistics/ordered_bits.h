#pragma once

#include <bit>
#include <cstdint>

namespace shoal {

inline constexpr uint64_t kSignBit = uint64_t{1} << 63;

// These rise with the number, so numbers that share their leading bits are neighbours.
inline uint64_t OrderedBits(double number) {
  const auto bits = std::bit_cast<uint64_t>(number + 0.0);  // The sum turns -0 into 0.
  return bits ^ (-(bits >> 63) | kSignBit);
}

inline double FromOrderedBits(uint64_t ordered) {
  return std::bit_cast<double>((ordered & kSignBit) != 0 ? ordered ^ kSignBit : ~ordered);
}

}  // namespace shoal
