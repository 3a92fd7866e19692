#pragma once

#include "absl/status/status.h"
#include "proto/spec.pb.h"

namespace shoal {

// Whether spec.evaluation suits the model, which must be complete.
absl::Status CheckEvaluation(const pb::JobSpec& spec);

// Checks all that depends on evaluations, and fills in early stopping and reduceOnPlateau.
absl::Status CompleteEvaluation(pb::JobSpec& spec);

}  // namespace shoal
