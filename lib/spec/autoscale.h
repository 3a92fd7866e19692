#pragma once

#include "proto/spec.pb.h"
#include "proto/status.pb.h"

// The autoscaler's bounds go from the spec, through the reconciler's supervision, to the status.
namespace shoal {

void CopyAutoscale(const pb::JobSpec& spec, pb::Supervision& supervision);
void ShowAutoscale(const pb::Supervision& supervision, pb::JobStatus& status);

}  // namespace shoal
