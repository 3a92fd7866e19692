#pragma once

#include "lib/data/formats/rows.h"

// The readers that OpenRows() chooses from. Text comes without its byte-order mark, and
// each reader checks that it is UTF-8, since only they know the line.
namespace shoal {

// `is_the_file` says that the bytes are the file's own, with its offsets.
absl::StatusOr<std::unique_ptr<RowReader>> OpenDelimited(ReadBuffer text, const RowRequest& request,
                                                         bool is_the_file);
std::unique_ptr<RowReader> OpenJsonLines(ReadBuffer text, const RowRequest& request);
std::unique_ptr<RowReader> OpenSparse(ReadBuffer text, const RowRequest& request);
std::unique_ptr<RowReader> OpenTfRecord(ReadBuffer bytes, const RowRequest& request);
absl::StatusOr<std::unique_ptr<RowReader>> OpenParquet(FileReader& file, const RowRequest& request);

bool LooksLikeTfRecord(std::string_view opening);
bool LooksLikeSparse(std::string_view opening);

// Takes the next line that is not blank off `text`, and counts lines in `position`. Nothing at the
// end.
absl::StatusOr<std::optional<std::string_view>> NextLine(ReadBuffer& text, const std::string& path,
                                                         Position& position);

}  // namespace shoal
