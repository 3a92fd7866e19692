#pragma once

#include "absl/status/status.h"
#include "proto/spec.pb.h"

namespace shoal {

// Checks and fills in what spec.model says of the features: its tables, query and candidate.
absl::Status CompleteInputs(pb::JobSpec& spec);

}  // namespace shoal
