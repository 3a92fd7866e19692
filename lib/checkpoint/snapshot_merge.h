#pragma once

#include <functional>
#include <vector>

#include "lib/checkpoint/output.h"
#include "proto/control.pb.h"

namespace shoal {

// Writes one file, with a section for each run that restores to the same as the run's files. It
// holds only keys in memory, and none of a base's. The snapshots must have no program's variables.
// CANCELLED soon after `wanted` turns false.
absl::StatusOr<std::vector<pb::StoredFile>> MergeSnapshots(const Output& output,
                                                           const pb::PsOrders::Merge& merge,
                                                           const std::function<bool()>& wanted);

}  // namespace shoal
