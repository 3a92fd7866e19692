#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "lib/net/http.h"

namespace shoal::cli {

bool IsUrl(const std::string& run);

// Calls the master of a running job, which `run` names by its output folder or its URL, and
// returns the body of the answer. It waits for a master that is being replaced.
// NOT_FOUND if no job is running in the folder, and INVALID_ARGUMENT if the master finds the
// request bad.
absl::StatusOr<std::string> CallJob(const std::string& run, HttpRequest request);

}  // namespace shoal::cli
