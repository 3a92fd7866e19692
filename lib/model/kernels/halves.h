#pragma once

#include "lib/model/kernels/kernels.h"
#include "lib/model/kernels/vector.h"

// Between floats and 16-bit numbers, in plain arithmetic that the compiler vectorizes, so that
// every instruction set gives the same bits.
namespace shoal::SHOAL_ISA {

inline constexpr uint32_t kSignBit = 0x80000000;
inline constexpr uint32_t kInfinity = 0x7f800000;

inline uint32_t BitsOf(float value) { return __builtin_bit_cast(uint32_t, value); }
inline float FloatOf(uint32_t bits) { return __builtin_bit_cast(float, bits); }

// A float's magnitude loses its lowest kDropped bits. `nudge` is added to those first.
struct Bfloat16 {
  static constexpr int kDropped = 16;

  static uint32_t Narrow(uint32_t magnitude, uint32_t nudge) {
    const uint32_t most = (kInfinity >> kDropped) - (magnitude < kInfinity ? 1 : 0);
    const uint32_t half = (magnitude + nudge) >> kDropped;
    return half < most ? half : most;
  }
  static uint32_t Widen(uint32_t magnitude) { return magnitude << kDropped; }
};

struct Float16 {
  static constexpr int kDropped = 13;
  static constexpr uint32_t kOwnInfinity = 0x7c00;
  static constexpr uint32_t kBiasGap = (127 - 15) << 23;
  // Below it the numbers are evenly spaced, as the floats from it to its double are.
  static constexpr float kSmallestNormal = 0x1p-14F;

  static uint32_t Narrow(uint32_t magnitude, uint32_t nudge) {
    const uint32_t small = BitsOf(FloatOf(magnitude) + kSmallestNormal) - BitsOf(kSmallestNormal);
    const uint32_t half =
        ((magnitude < BitsOf(kSmallestNormal) ? small : magnitude - kBiasGap) + nudge) >> kDropped;
    return half < kOwnInfinity ? half : kOwnInfinity;
  }
  static uint32_t Widen(uint32_t magnitude) {
    const uint32_t bits = magnitude < kOwnInfinity ? (magnitude << kDropped) + kBiasGap : kInfinity;
    const uint32_t small = BitsOf(FloatOf(bits + (1 << 23)) - kSmallestNormal);
    return bits < BitsOf(kSmallestNormal) ? small : bits;
  }
};

// Half-way cases go away from zero.
template <typename Format>
uint32_t Narrowed(float value, uint32_t nudge = 1 << (Format::kDropped - 1)) {
  return (BitsOf(value) & kSignBit) >> 16 | Format::Narrow(BitsOf(value) & ~kSignBit, nudge);
}

template <typename Format>
void NarrowAll(const float* __restrict values, size_t count, uint32_t seed, char* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    uint32_t draw = (seed + static_cast<uint32_t>(i)) * 0x9e3779b9;
    draw = (draw ^ (draw >> 15)) * 0x85ebca6b;
    draw = seed == 0 ? kSignBit : draw;
    Store(out + 2 * i,
          static_cast<uint16_t>(Narrowed<Format>(values[i], draw >> (32 - Format::kDropped))));
  }
}

template <typename Format>
void WidenAll(const char* __restrict halves, size_t count, float* __restrict values) {
  for (size_t i = 0; i < count; ++i) {
    const uint32_t half = Load<uint16_t>(halves + 2 * i);
    values[i] = FloatOf((half << 16 & kSignBit) | Format::Widen(half & 0x7fff));
  }
}

inline void Narrow(Half half, const float* values, size_t count, uint32_t seed, void* halves) {
  (half == Half::kFloat16 ? NarrowAll<Float16> : NarrowAll<Bfloat16>)(values, count, seed,
                                                                      static_cast<char*>(halves));
}

inline void Widen(Half half, const void* halves, size_t count, float* values) {
  (half == Half::kFloat16 ? WidenAll<Float16>
                          : WidenAll<Bfloat16>)(static_cast<const char*>(halves), count, values);
}

}  // namespace shoal::SHOAL_ISA
