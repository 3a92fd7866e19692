#pragma once

#include "absl/status/status.h"
#include "proto/spec.pb.h"

// The parts of CompleteAndCheck() that concern the model and its training, in this order. The data
// is completed after the first.
namespace shoal {

absl::Status CompleteLayers(pb::JobSpec& spec);
absl::Status CompleteModel(pb::JobSpec& spec);
absl::Status CompleteTraining(pb::JobSpec& spec);

}  // namespace shoal
