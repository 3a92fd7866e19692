#pragma once

#include <string>

#include "proto/status.pb.h"

namespace shoal::cli {

// What `shoal evaluate` and `shoal explain` print for people: a line of metrics and one for each
// segment, or a line for each feature.
std::string EvaluationText(const pb::Evaluation& evaluation);

}  // namespace shoal::cli
