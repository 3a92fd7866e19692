#pragma once

#include <map>
#include <optional>

#include "master/autoscale/gauge.h"

namespace shoal {

// Finds the worker that keeps being far slower than the rest. Pure.
class Stragglers {
 public:
  struct Verdict {
    MemberId worker;
    double slowness;  // Its pace, over the usual one.
    int readings;     // For how long.
  };

  std::optional<Verdict> OnReading(const Reading& reading);

 private:
  static constexpr int kFirstPatience = 3;

  std::map<MemberId, int> strikes_;  // In a row.
  // Doubles with each verdict, since a replacement may land on the same slow machine.
  int patience_ = kFirstPatience;
  int calm_ = 0;  // Readings in a row without a strike.
};

}  // namespace shoal
