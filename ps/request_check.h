#pragma once

#include "absl/status/status.h"
#include "lib/store/store_config.h"
#include "proto/ps.pb.h"

namespace shoal {

// Checks all of a request before any of it is carried out: shapes, ranges, that each key is
// distinct and in its partition, and that each gradient is finite.
absl::Status CheckRequest(const pb::PsRequest& request, const StoreConfig& config);

}  // namespace shoal
