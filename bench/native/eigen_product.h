#pragma once

#include "lib/model/kernels/kernels.h"

namespace shoal {

// The bare product, for packed operands of which at most one is transposed.
void MultiplyWithEigen(const Product& product, float* scratch);

}  // namespace shoal
