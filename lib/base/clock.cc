#include "lib/base/clock.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "lib/base/mutex.h"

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

std::string FormatFineTimestamp(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
}

std::optional<absl::Time> ParseTimestamp(const std::string& text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) return std::nullopt;
  return time;
}

bool Pause(absl::Duration duration, const std::stop_token& stop) {
  Mutex mutex;
  const MutexLock lock(mutex);
  ConditionVariable().wait_until(mutex, stop, ToSteady(Now() + duration), [] { return false; });
  return !stop.stop_requested();
}

}  // namespace shoal
