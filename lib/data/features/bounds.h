#pragma once

#include <limits>

#include "proto/data.pb.h"

namespace shoal {

// A pb::Bounds, ready for use. The default has no outliers.
struct Bounds {
  static Bounds Of(const pb::Bounds& bounds) {
    return {bounds.low_fence(), bounds.high_fence(), bounds.lowest(), bounds.highest()};
  }

  double Apply(double number) const {
    if (number < low_fence) return lowest;
    return number > high_fence ? highest : number;
  }

  double low_fence = -std::numeric_limits<double>::infinity();
  double high_fence = std::numeric_limits<double>::infinity();
  double lowest = 0;
  double highest = 0;
};

// Of the numeric feature at that position. Models of format versions 1 and 2 have none.
inline Bounds BoundsOf(const pb::Statistics& statistics, int number) {
  const auto found = statistics.bounds().find(number);
  return found == statistics.bounds().end() ? Bounds() : Bounds::Of(found->second);
}

}  // namespace shoal
