#pragma once

#include "absl/status/status.h"
#include "proto/spec.pb.h"

namespace shoal {

// Checks what a job predicts: its label and task, or its heads, or that retrieval has neither.
absl::Status CheckLabels(const pb::JobSpec& spec);

}  // namespace shoal
