#pragma once

#include <memory>
#include <string>

#include "lib/data/formats/column_reader.h"
#include "lib/io/byte_stream.h"

namespace shoal {

// Finds out the file's compression and format. `file` must outlive the reader. Text that is not in
// its encoding is an error, and no bad record.
absl::StatusOr<std::unique_ptr<ColumnReader>> OpenColumns(FileReader& file,
                                                          const ReadRequest& request);

// The bytes of a text file, seen through any compression. `file` must outlive them.
absl::StatusOr<ReadBuffer> OpenDecompressed(FileReader& file, const std::string& path);

// The records of a delimited file from `begin` to `end_offset`, given its first reader's dialect.
std::unique_ptr<ColumnReader> ReenterColumns(FileReader& file, const std::string& path,
                                             const pb::Dialect& dialect, Position begin,
                                             int64_t end_offset);

}  // namespace shoal
