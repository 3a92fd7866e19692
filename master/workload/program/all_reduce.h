#pragma once

#include "absl/status/status.h"
#include "proto/program.pb.h"

namespace shoal {

// Adds a worker's summands to the sum of those before it: dense ones element by element, and sparse
// ones by putting their rows end to end. An error gives both sides.
absl::Status AddSummands(const pb::Summands& more, pb::Summands& sum);

}  // namespace shoal
