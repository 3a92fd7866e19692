#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/data/formats/column_reader.h"
#include "lib/io/byte_stream.h"

namespace shoal {

struct DetectedDialect {
  pb::Dialect dialect;    // Without columns if the file has no records.
  Position first_record;  // Within the opening.
  std::vector<std::string> warnings;
};

std::string SeparatorOf(const pb::Dialect& dialect);

// Works out a delimited file's separator, columns and decimal mark from its first lines, and passes
// over its title and header. Without labels, a file may lack the label column. It reads more of
// `text` as it needs to, and consumes none.
absl::StatusOr<DetectedDialect> DetectDialect(ReadBuffer& text, const ReadRequest& request);

}  // namespace shoal
