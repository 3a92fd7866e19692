#pragma once

#include <string>
#include <vector>

#include "shoal/model.h"

namespace shoal {

// A built-in model's arithmetic for people to read, as lines like "x3 = Relu(x2)" with ONNX's
// operators. The last gives the scores.
std::vector<std::string> StepsOf(const ModelSettings& settings);

}  // namespace shoal
