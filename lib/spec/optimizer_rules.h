#pragma once

#include <string>

#include "absl/status/status.h"
#include "proto/model.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// Fills in the settings of an optimizer and of its overrides, and refuses those of another type.
// `summed` is how many records' gradients add up to one step. An error begins with `path`.
absl::Status CompleteOptimizer(const std::string& path, double summed,
                               pb::OptimizerSpec& optimizer);

// Plain descent at the rate of 1, which moves a buffer to where a batch wants it.
const pb::OptimizerSpec& BufferOptimizer();

// Of one that is complete.
const pb::OptimizerSpec& OptimizerOf(pb::Variable::Part part, const pb::OptimizerSpec& optimizer);

}  // namespace shoal
