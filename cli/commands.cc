#include "cli/commands.h"

#include <cstdio>

#include "lib/base/log_format.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal::cli {

Exit Finish(const absl::Status& status, Exit if_error) {
  if (status.ok()) return Exit::kDone;
  const std::string message = MessageOf(status);
  if (LogsAreJson()) {
    Log(Severity::kError, message);
    return if_error;
  }
  // Only such an error, which may be a user's traceback, has lines of its own.
  absl::FPrintF(stderr, "error: %s\n",
                absl::IsUnknown(status) ? PrintableLines(message, "  ") : Printable(message));
  return if_error;
}

absl::Status Print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return absl::OkStatus();
  }
  return SystemError("write to standard output");
}

}  // namespace shoal::cli
