#pragma once

#include <optional>
#include <string>

#include "proto/checkpoint.pb.h"

namespace shoal {

// For a job that is finished: why its final model is of no use, if that has a loss more than a
// tenth above the best constant's, and by more than chance explains. An evaluation without a
// constant's loss, as format versions 1 and 2 have them, passes. So does one whose labels do not
// vary.
std::optional<std::string> WhyWorseThanConstant(const pb::CommitRecord& commit_record);

}  // namespace shoal
