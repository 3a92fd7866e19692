#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/time/time.h"

namespace shoal {

// The wall time at which the process began, plus the monotonic time since. It never jumps, so
// setting the system clock ends no lease.
absl::Time Now();

// A deadline from Now(), as condition variables want it.
std::chrono::steady_clock::time_point ToSteady(absl::Time deadline);

// Such as 2026-12-25T10:00:00Z.
std::string FormatTimestamp(absl::Time time);
// Such as 2026-12-25T10:00:00.250Z.
std::string FormatFineTimestamp(absl::Time time);
std::optional<absl::Time> ParseTimestamp(const std::string& text);

// False if it was cut short.
bool Pause(absl::Duration duration, const std::stop_token& stop);

}  // namespace shoal
