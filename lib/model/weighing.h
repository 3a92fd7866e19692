#pragma once

#include "proto/checkpoint.pb.h"

namespace shoal {

// A job that began in format version 1 or 2 has metrics that ignore the records' weights. It keeps
// to those, so that early stopping can compare them. No other job's blueprint lacks `damps_steps`.
inline bool WeighsMetrics(const pb::Blueprint& blueprint) { return blueprint.damps_steps(); }

}  // namespace shoal
