#pragma once

#include <string>

#include "serve/saved_model.h"

namespace shoal {

// The routes of `shoal serve` in OpenAPI 3.1, with the model's own columns unless it is null.
std::string DescribeServeApi(const SavedModel* model);

}  // namespace shoal
