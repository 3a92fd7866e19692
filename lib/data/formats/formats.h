#pragma once

#include <optional>

#include "lib/data/formats/column_reader.h"
#include "lib/io/byte_stream.h"

// The readers that OpenColumns() chooses from. Text comes without its byte-order mark, and each
// reader checks that it is UTF-8, since only they know the line.
namespace shoal {

using OpenedReader = absl::StatusOr<std::unique_ptr<ColumnReader>>;

// `is_the_file` says that the bytes are the file's own, with its offsets.
OpenedReader OpenDelimited(ReadBuffer text, const ReadRequest& request, bool is_the_file);
OpenedReader OpenJsonLines(ReadBuffer text, const ReadRequest& request, bool is_the_file);
OpenedReader OpenSparse(ReadBuffer text, const ReadRequest& request, bool is_the_file);
OpenedReader OpenTfRecord(ReadBuffer bytes, const ReadRequest& request);
// Parquet, Feather or ORC.
OpenedReader OpenWithArrow(FileReader& file, const ReadRequest& request,
                           pb::DataSpec::Format format);

bool LooksLikeTfRecord(std::string_view opening);
bool LooksLikeSparse(std::string_view opening);

}  // namespace shoal
