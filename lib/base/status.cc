#include "lib/base/status.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "lib/base/log.h"

namespace shoal {
namespace {

// Codes have meanings of their own in Shoal, which some of Abseil's choices would take on.
absl::StatusCode CodeOf(int number) {
  switch (number) {
    // A network volume gives these while its server is away.
    case ESTALE:
    case ETIMEDOUT: return absl::StatusCode::kUnavailable;
    case ENOLCK:
    case ENOSYS:
    case ENOTSUP: return absl::StatusCode::kUnknown;
    default: return absl::ErrnoToStatusCode(number);
  }
}

}  // namespace

void CheckFailed(const char* condition, const char* file, int line) {
  Log(Severity::kError,
      absl::StrFormat("shoal has a bug: %s is false at %s:%d", condition, file, line));
  std::abort();
}

absl::Status Within(const std::string& context, const absl::Status& status) {
  return status.ok() ? status : Error(status.code(), "%s: %s", context, status.message());
}

absl::Status SystemError(const std::string& action) {
  const int number = errno;
  return Error(CodeOf(number), "cannot %s: %s", action, std::generic_category().message(number));
}

}  // namespace shoal
