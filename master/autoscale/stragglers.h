#pragma once

#include <map>
#include <optional>

#include "master/autoscale/speed_sampler.h"

namespace shoal {

// Finds the worker that keeps being far slower than the rest. Pure.
class Stragglers {
 public:
  struct Verdict {
    MemberId worker;
    double slowness;   // Its time for a batch, divided by the median worker's.
    int measurements;  // How many in a row have found it slow.
  };

  std::optional<Verdict> OnMeasurement(const Measurement& measurement);

 private:
  static constexpr int kFirstPatience = 3;

  std::map<MemberId, int> strikes_;  // In a row.
  // Doubles with each verdict, since a replacement may land on the same slow machine.
  int patience_ = kFirstPatience;
  int calm_ = 0;  // Measurements in a row without a strike.
};

}  // namespace shoal
