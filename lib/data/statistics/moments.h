#pragma once

#include <cmath>
#include <cstdint>

namespace shoal {

// The mean and the deviation of some numbers, accurate also where the mean is far from 0.
struct Moments {
  // Welford's formula.
  void Add(double number) {
    const double distance = number - mean;
    mean += distance / static_cast<double>(++count);
    squared_deviations += distance * (number - mean);
  }

  // Chan's formula.
  void Merge(const Moments& other) {
    if (other.count == 0) return;
    const auto before = static_cast<double>(count);
    count += other.count;
    const double share = static_cast<double>(other.count) / static_cast<double>(count);
    const double distance = other.mean - mean;
    mean += distance * share;
    squared_deviations += other.squared_deviations + distance * distance * before * share;
  }

  double deviation() const {
    return squared_deviations > 0 ? std::sqrt(squared_deviations / static_cast<double>(count)) : 0;
  }

  int64_t count = 0;
  double mean = 0;
  double squared_deviations = 0;
};

// The last bits of a sum depend on how the records are split into files. This keeps only those that
// matter beside `scale`.
inline double RoundedFor(double scale, double number) {
  constexpr int kBitsKept = 24;
  const double step = std::ldexp(1, std::ilogb(scale) - kBitsKept);
  return std::round(number / step) * step;
}

}  // namespace shoal
