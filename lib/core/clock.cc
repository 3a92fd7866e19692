#include "lib/core/clock.h"

#include <algorithm>

#include "absl/time/clock.h"

namespace shoal {

absl::Time Now() {
  static const auto steady_start = std::chrono::steady_clock::now();
  static const absl::Time wall_start = absl::Now();
  return wall_start + absl::FromChrono(std::chrono::steady_clock::now() - steady_start);
}

std::chrono::steady_clock::time_point ToSteady(absl::Time deadline) {
  const absl::Duration wait = std::clamp(deadline - Now(), absl::ZeroDuration(), absl::Hours(8760));
  return std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(wait);
}

std::string FormatTimestamp(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

}  // namespace shoal
