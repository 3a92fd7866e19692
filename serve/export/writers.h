#pragma once

#include <nlohmann/json.hpp>

#include "serve/export/export.h"
#include "serve/export/new_folder.h"

namespace shoal {

// Writes a model's weights in one format, and adds to the description where they are.
using ExportWriter = absl::Status(const SavedModel& model, const ExportOptions& options,
                                  NewFolder& folder, nlohmann::ordered_json& description);

ExportWriter WriteSafetensors;
ExportWriter WriteOnnx;
ExportWriter WriteText;
ExportWriter WriteParquet;

}  // namespace shoal
