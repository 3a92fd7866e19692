#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/delimited_scanner.h"
#include "lib/io/file_system.h"
#include "proto/data.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

enum class Labels { kNeeded, kIgnored };

struct DetectedDialect {
  pb::Dialect dialect;  // Without columns if the file has no records.
  DelimitedScanner::Position first_record;
  std::vector<std::string> warnings;
};

// Works out a file's separator and columns from its first lines, and passes over its byte-order
// mark, title and header. Without labels, a file may lack the label column.
absl::StatusOr<DetectedDialect> DetectDialect(FileReader& file, const std::string& path,
                                              const pb::DataSpec& data, Labels labels);

// The position of a column, by its exact name or else in any letter case.
absl::StatusOr<int> FindColumn(const pb::Dialect& dialect, const std::string& name);

}  // namespace shoal
