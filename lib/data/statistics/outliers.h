#pragma once

#include "lib/data/statistics/moments.h"
#include "lib/data/statistics/spread.h"
#include "proto/data.pb.h"

namespace shoal {

// The most that may be outliers at either end. A label's share is far smaller, since rare large
// labels may well be predictable, and a model is slow to learn those that count as outliers.
inline constexpr double kOutlyingShareOfNumbers = 0.01;
inline constexpr double kOutlyingShareOfLabels = 0.0001;

// Numbers without their outliers.
struct Bulk {
  Moments moments;
  pb::Bounds bounds;
  bool has_outliers = false;
};

// Outliers are a few numbers that a wide gap parts from the rest, so a long tail without one is
// kept. So are the rare values of a column that is mostly one value. `spread` must not be empty.
Bulk BulkOf(const Spread& spread, double outlying_share);

}  // namespace shoal
