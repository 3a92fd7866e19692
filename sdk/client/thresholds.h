#pragma once

#include <span>
#include <vector>

#include "shoal/tensor.h"

namespace shoal {

// As CountAtThresholds(), but in float64, and each record counts as its weight.
absl::StatusOr<std::vector<Tensor>> WeighAtThresholds(std::span<const float> labels,
                                                      std::span<const float> predictions,
                                                      std::span<const float> weights);

}  // namespace shoal
