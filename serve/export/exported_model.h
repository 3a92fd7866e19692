#pragma once

#include <optional>
#include <string>

#include "serve/export/new_folder.h"
#include "serve/saved_model.h"

// The file of an export that lets `shoal serve` take it: a pb::ExportedModel, and then the XXH3 of
// that in eight bytes.
namespace shoal {

// Completes `exported`, which has what the writer of the weights knows.
absl::Status WriteExportedModel(const SavedModel& model, pb::ExportedModel exported,
                                NewFolder& folder);

// Nothing if the folder is no export, and an error if it is one that cannot be served.
absl::StatusOr<std::optional<pb::ExportedModel>> ReadExportedModel(const std::string& folder);

}  // namespace shoal
