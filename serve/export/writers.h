#pragma once

#include <nlohmann/json.hpp>

#include "serve/export/new_folder.h"
#include "serve/saved_model.h"

namespace shoal {

// Writes a model's weights in one format, and adds to the description where they are.
using ExportWriter = absl::Status(const SavedModel& model, NewFolder& folder,
                                  nlohmann::ordered_json& description);

ExportWriter WriteSafetensors;
ExportWriter WriteOnnx;
ExportWriter WriteText;

}  // namespace shoal
