#pragma once

#include "absl/status/statusor.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// Carried weights mean something only with the scales, buckets and classes that they were trained
// with, so the source's replace what a job's `own` data has shown. New features keep their own.
// An error if the job has a class that the source lacks, or labels that its model would confuse.
// `seen` is what the source's index says of its libsvm or libffm values.
absl::StatusOr<pb::Statistics> CarryStatistics(const pb::CommitRecord& source,
                                               const pb::JobSpec& spec, pb::Statistics own,
                                               const pb::SparseValues& seen);

}  // namespace shoal
