#pragma once

#include "absl/status/status.h"
#include "lib/client/master_link.h"

namespace shoal {

// The worker process: indexes, trains and evaluates the spec's model until it is dismissed. On
// SIGTERM it finishes its batches and hands its tasks back.
absl::Status RunWorker(const MemberOptions& options);

}  // namespace shoal
