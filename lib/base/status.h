#pragma once

#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "shoal/status.h"

// Bad input and a hostile world return a status. A broken invariant is a bug, and stops the
// process.

#define SHOAL_CHECK(condition) \
  ((condition) ? void() : ::shoal::CheckFailed(#condition, __FILE__, __LINE__))

namespace shoal {

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

template <typename... Args>
absl::Status Error(absl::StatusCode code, const absl::FormatSpec<Args...>& format,
                   const Args&... args) {
  return {code, absl::StrFormat(format, args...)};
}

template <typename... Args>
absl::Status Invalid(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return Error(absl::StatusCode::kInvalidArgument, format, args...);
}

inline std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

// The same status, with "context: " before its message.
absl::Status Within(const std::string& context, const absl::Status& status);

// "cannot ACTION: the system's reason", from errno.
absl::Status SystemError(const std::string& action);

}  // namespace shoal
