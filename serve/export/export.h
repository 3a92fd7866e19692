#pragma once

#include <stop_token>
#include <string>

#include "serve/saved_model.h"

namespace shoal {

// OK if there is no such folder, or it is empty.
absl::Status CheckExportFolder(const std::string& folder);

struct ExportOptions {
  std::string format =
      "safetensors";  // Or onnx, text or parquet. docs/exporting.md describes them.
  int bits = 32;      // Of the tables' values in safetensors: 32, 16 or 8.
  // For text and parquet: the files that have the rows' ids, in place of the job's own data.
  std::vector<std::string> id_files;
  std::stop_token stop;
  ModelFactory make_model;  // For the vectors of a retrieval model's candidates, in parquet.

  // Whether they go together.
  absl::Status Check() const;
};

// The folder gets all of the export or none of it. CANCELLED after a stop.
absl::Status ExportModel(const SavedModel& model, const ExportOptions& options,
                         const std::string& folder);

}  // namespace shoal
