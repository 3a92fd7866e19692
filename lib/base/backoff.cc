#include "lib/base/backoff.h"

#include <algorithm>
#include <cmath>

#include "lib/base/clock.h"

namespace shoal {

absl::Duration Backoff::DelayAfter(int failures) const {
  // A duration that overflows becomes infinite.
  return std::min(first * std::ldexp(1.0, failures - 1), longest);
}

absl::Status RetryWhileUnavailable(const Backoff& backoff, const RetryLimits& limits,
                                   absl::FunctionRef<absl::Status()> attempt) {
  for (int tries = 1;; ++tries) {
    absl::Status status = attempt();
    if (!absl::IsUnavailable(status) || tries >= limits.tries || Now() > limits.deadline)
      return status;
    Pause(backoff.DelayAfter(tries), {});
  }
}

}  // namespace shoal
