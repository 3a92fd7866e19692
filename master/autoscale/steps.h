#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/str_format.h"

// What the autoscaler's parts agree on.
namespace shoal {

// More processes have paid if they raise the rate by this share. Fewer will do if they cost no more
// than the smaller one. The gap keeps noise from undoing a step.
inline constexpr double kLeastGain = 0.08;
inline constexpr double kMostLoss = 0.05;

// In measurements: what has been found out is trusted for this long.
inline constexpr int kLongPause = 360;

// The count to try after `count`.
inline int HalfAsManyAgain(int count) { return count + (count + 1) / 2; }

// Such as +12%.
inline std::string Signed(double gain) { return absl::StrFormat("%+d%%", std::lround(100 * gain)); }

// A step that is cut short by a bound cannot bring as much as a full one.
inline bool Pays(int from, int to, double gain) {
  return gain >= std::min(kLeastGain, (static_cast<double>(to) / from - 1) / 2);
}

}  // namespace shoal
