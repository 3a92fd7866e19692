#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/spec.pb.h"

// A date or a time is an instant. One without a zone is taken to be in UTC, and a date is its
// midnight.
namespace shoal {

// Since 1970. Nanoseconds would not reach the year 9999, which many tables use for "never".
using UnixMicros = int64_t;

inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

// As ISO 8601 or SQL writes it: 2024-03-01, then perhaps 09:30 or 09:30:15.25, then perhaps a zone.
std::optional<UnixMicros> ParseTime(std::string_view text);

// What a number must mean if it is a time: a day like 20240301, or else Unix time in whichever of
// seconds, milliseconds, microseconds and nanoseconds puts it before the year 5138.
std::optional<UnixMicros> TimeOfNumber(double number);

// 2024-03-01 at midnight, and otherwise like 2024-03-01T09:30:15.25.
std::string FormatTime(UnixMicros time);

// Like 09:30:15.25, for the time since midnight.
std::optional<int64_t> ParseTimeOfDay(std::string_view text);
std::string FormatTimeOfDay(int64_t micros);

// Any but the age, in UTC. Monday is 1, as in ISO 8601.
int PartOf(UnixMicros time, pb::FeatureSpec::TimePart part);

// Rounds down, also below zero.
inline int64_t DivideDown(int64_t number, int64_t divisor) {
  return number / divisor - (number % divisor < 0 ? 1 : 0);
}

}  // namespace shoal
