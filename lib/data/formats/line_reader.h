#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lib/data/formats/batch_builder.h"
#include "lib/io/byte_stream.h"

namespace shoal {

// A reader of a format that has one record on each line.
class LineReader : public RecordwiseReader {
 public:
  absl::StatusOr<bool> KeepTo(FileReader& file, const pb::DataFile::Part& part) final;
  std::optional<Position> next_position() const final;

 protected:
  LineReader(ReadBuffer text, std::string path, bool one_by_one, bool is_the_file)
      : RecordwiseReader(std::move(path), "line", one_by_one),
        text_(std::move(text)),
        is_the_file_(is_the_file) {}

  // Moves to the next line that is not blank. Nothing at the end.
  absl::StatusOr<std::optional<std::string_view>> NextLine();

  ReadBuffer text_;

 private:
  const bool is_the_file_;
  int64_t stop_ = INT64_MAX;  // No line is read that begins here or later.
};

// Where to start reading a part of text, other than the first. Unless the part says, it is a guess:
// the first line that begins in it, which gets the number 1.
absl::StatusOr<Position> StartOf(const pb::DataFile::Part& part, FileReader& file,
                                 const std::string& path);

}  // namespace shoal
