#pragma once

#include "absl/status/status.h"
#include "lib/store/store_config.h"
#include "proto/ps.pb.h"
#include "ps/pull_memory.h"

namespace shoal {

// Checks all of a request before any of it is carried out: shapes, ranges, and that each key is
// distinct and in its partition. `memory` must complete it.
absl::Status CheckRequest(const pb::PsRequest& request, const PullMemory& memory,
                          const StoreConfig& config);

}  // namespace shoal
