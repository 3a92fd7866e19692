#pragma once

#include <limits>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"

namespace shoal {

// How long to wait before trying again. The delay doubles with each failure in a row, up to a
// limit. Pure, so a state machine can add it to the time that it is given.
struct Backoff {
  static constexpr Backoff Constant(absl::Duration delay) { return {delay, delay}; }

  // `first` after one failure, twice that after two, and so on.
  absl::Duration DelayAfter(int failures) const;

  absl::Duration first;
  absl::Duration longest;
};

// Retrying ends at whichever of these comes first.
struct RetryLimits {
  int tries = std::numeric_limits<int>::max();
  absl::Time deadline = absl::InfiniteFuture();  // By Now().
};

// Calls `attempt` at least once, and again for as long as it returns UNAVAILABLE. Sleeps in
// between, and returns the last status.
absl::Status RetryWhileUnavailable(const Backoff& backoff, const RetryLimits& limits,
                                   absl::FunctionRef<absl::Status()> attempt);

}  // namespace shoal
