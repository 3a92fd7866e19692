#pragma once

#include <string>

#include "absl/strings/str_format.h"

namespace shoal {

enum class Severity { kInfo, kWarning, kError };

// Set to json, it makes each line a JSON object. A job's processes inherit it.
inline constexpr const char* kLogFormatVariable = "SHOAL_LOG_FORMAT";

// Names the process in every later line. Call it before starting threads.
void SetLogName(const std::string& name);

// Writes one line to standard error. Thread-safe.
void Log(Severity severity, const std::string& message);

template <typename... Args>
void LogInfo(const absl::FormatSpec<Args...>& format, const Args&... args) {
  Log(Severity::kInfo, absl::StrFormat(format, args...));
}

template <typename... Args>
void LogWarning(const absl::FormatSpec<Args...>& format, const Args&... args) {
  Log(Severity::kWarning, absl::StrFormat(format, args...));
}

}  // namespace shoal
