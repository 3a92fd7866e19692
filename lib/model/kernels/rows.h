#pragma once

#include "lib/model/kernels/vector.h"

// Arithmetic on one row of values. Sums are taken in sixteen lanes whatever a vector holds, so
// every instruction set gives the same bits.
namespace shoal::SHOAL_ISA {

inline constexpr size_t kSumLanes = 16;

// `term(i, T{})` gives the terms from i on, as a vector or as one number.
template <typename Term>
float SumOf(size_t count, Term term) {
  float total = 0;
  size_t i = 0;
  if (count >= kSumLanes) {
    Vector sums[kSumLanes / kLanes] = {};
    for (; i + kSumLanes <= count; i += kSumLanes) {
      for (size_t v = 0; v < kSumLanes / kLanes; ++v) sums[v] += term(i + v * kLanes, Vector{});
    }
    float lanes[kSumLanes];
    __builtin_memcpy(lanes, sums, sizeof lanes);
    for (size_t half = kSumLanes / 2; half > 0; half /= 2) {
      for (size_t lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
    }
    total = lanes[0];
  }
  for (; i < count; ++i) total += term(i, float{});
  return total;
}

inline void AddScaled(const float* from, float scale, size_t count, float* to) {
  ForEachLane(count, [&]<typename T>(size_t i, T) {
    Store(to + i, Load<T>(to + i) + scale * Load<T>(from + i));
  });
}

inline void Gate(const float* values, size_t count, float* gradients) {
  ForEachLane(count, [&]<typename T>(size_t i, T) {
    Store(gradients + i, Load<T>(values + i) > 0 ? Load<T>(gradients + i) : T{});
  });
}

inline float Dot(const float* a, const float* b, size_t count) {
  return SumOf(count, [&]<typename T>(size_t i, T) { return Load<T>(a + i) * Load<T>(b + i); });
}

inline size_t CountAtLeast(const float* values, size_t count, float least) {
  uint32_t found = 0;
  for (size_t i = 0; i < count; ++i) found += values[i] >= least ? 1 : 0;
  return found;
}

// For x up to 0, within two units in the last place. The C library's differs from CPU to CPU.
inline Vector ExpOfNegative(Vector x) {
  constexpr float kLowest = -80;
  constexpr float kRounder = 0x1.8p23F;  // A sum with it has a whole number in its low bits.
  // x = k log(2) + r, with log(2) in two parts, of which the first multiplies exactly.
  const Vector rounded = x * 1.44269504F + kRounder;
  const Vector k = rounded - kRounder;
  const Vector r = (x - k * 0.693359375F) + k * 2.12194440e-4F;
  Vector series = Broadcast(1.0F / 5040);
  constexpr float kCoefficients[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
  for (const float coefficient : kCoefficients) series = series * r + coefficient;
  const Integers power = (__builtin_bit_cast(Integers, rounded) + 127) << 23;
  return x < kLowest ? Vector{} : series * __builtin_bit_cast(Vector, power);
}

inline void Softmax(float* values, size_t count) {
  const size_t whole = count - count % kLanes;
  Vector highest_by_lane = Broadcast(-__builtin_inff());
  Vector rest = highest_by_lane;
  for (size_t i = whole; i < count; ++i) highest_by_lane[i - whole] = rest[i - whole] = values[i];
  for (size_t i = 0; i < whole; i += kLanes) {
    const auto next = Load<Vector>(values + i);
    highest_by_lane = next > highest_by_lane ? next : highest_by_lane;
  }
  float highest = highest_by_lane[0];
  for (size_t lane = 1; lane < kLanes; ++lane)
    highest = highest_by_lane[lane] > highest ? highest_by_lane[lane] : highest;

  for (size_t i = 0; i < whole; i += kLanes)
    Store(values + i, ExpOfNegative(Load<Vector>(values + i) - highest));
  rest = ExpOfNegative(rest - highest);
  for (size_t i = whole; i < count; ++i) values[i] = rest[i - whole];

  const float share =
      1 / SumOf(count, [&]<typename T>(size_t i, T) { return Load<T>(values + i); });
  ForEachLane(count,
              [&]<typename T>(size_t i, T) { Store(values + i, Load<T>(values + i) * share); });
}

}  // namespace shoal::SHOAL_ISA
