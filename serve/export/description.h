#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "serve/saved_model.h"

namespace shoal {

// An export's model.json, but for where its weights are: how records become a model's inputs, and
// how a built-in model turns those into predictions.
nlohmann::ordered_json DescribeExport(const SavedModel& model, const std::string& format);

// Whether a built-in model's score has the products of its pairs of embeddings.

}  // namespace shoal
