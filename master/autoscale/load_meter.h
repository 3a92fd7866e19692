#pragma once

#include <map>
#include <optional>

#include "master/membership/membership.h"

namespace shoal {

// Measures how many workers a job keeps busy, while its records come at their own pace. Pure.
class LoadMeter {
 public:
  explicit LoadMeter(absl::Duration window) : window_(window) {}

  // Call it often. Returns the load once in each window, such as 1.5 for three half-idle workers.
  std::optional<double> Observe(const Members& workers, absl::Time now);
  void Restart() { since_.reset(); }

 private:
  const absl::Duration window_;
  std::optional<absl::Time> since_;
  std::map<MemberId, double> first_seconds_;
};

}  // namespace shoal
