#pragma once

#include <stop_token>
#include <string>

#include "serve/saved_model.h"

namespace shoal {

// OK if there is no such folder, or it is empty.
absl::Status CheckExportFolder(const std::string& folder);

// `format` is safetensors, onnx or text; docs/serving.md describes them. The folder gets all of
// the export or none of it. CANCELLED after a stop.
absl::Status ExportModel(const SavedModel& model, const std::string& format,
                         const std::string& folder, std::stop_token stop);

}  // namespace shoal
