#pragma once

#include "absl/status/statusor.h"
#include "lib/data/batch.h"
#include "lib/io/file_system.h"
#include "proto/data.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// A task's records, decoded and in the order in which they are to be batched.
absl::StatusOr<Records> ReadTask(FileSystem& files, const pb::TaskData& task,
                                 const pb::JobSpec& spec, const pb::Statistics& statistics);

}  // namespace shoal
