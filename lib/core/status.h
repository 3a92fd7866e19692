#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

// Bad input and a hostile world return a status. A broken invariant is a bug, and stops the
// process.

#define SHOAL_CHECK(condition) \
  ((condition) ? void() : ::shoal::CheckFailed(#condition, __FILE__, __LINE__))

#define SHOAL_RETURN_IF_ERROR(expression)                                \
  do {                                                                   \
    if (absl::Status failed = (expression); !failed.ok()) return failed; \
  } while (false)

#define SHOAL_JOIN_TOKENS(a, b) a##b
#define SHOAL_JOIN(a, b) SHOAL_JOIN_TOKENS(a, b)
#define SHOAL_ASSIGN_OR_RETURN(target, expression)                                        \
  auto SHOAL_JOIN(result_, __LINE__) = (expression);                                      \
  if (!SHOAL_JOIN(result_, __LINE__).ok()) return SHOAL_JOIN(result_, __LINE__).status(); \
  target = *std::move(SHOAL_JOIN(result_, __LINE__))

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
