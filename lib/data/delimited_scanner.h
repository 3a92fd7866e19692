#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/io/file_system.h"

namespace shoal {

// Splits a CSV or TSV file into records and fields, knowing nothing of what they mean.
//
// A field that begins with a quote runs to the closing one, and may hold separators, line breaks
// and doubled quotes. Spaces round a field are dropped. Lines end in LF, CRLF or CR. A line with
// nothing but spaces and separators is no record.
class DelimitedScanner {
 public:
  static constexpr int64_t kLongestRecord = 16 << 20;

  struct Position {
    int64_t offset = 0;
    int64_t line = 1;
  };

  // Scans from `begin`, which is the start of a line, to `end_offset`.
  DelimitedScanner(FileReader& file, std::string path, char separator, Position begin,
                   int64_t end_offset);

  // Moves to the next record. False at the end.
  absl::StatusOr<bool> Next();

  // Valid until the next call of Next().
  std::span<const std::string_view> fields() const { return {fields_.data(), field_count_}; }

  // Where the current record begins, and where the scan for the next will.
  Position position() const { return record_; }
  Position next_position() const { return {buffer_offset_ + (cursor_ - buffer_.data()), line_}; }

  // How many lines of separators only have been passed over.
  int64_t empty_rows() const { return empty_rows_; }

  // "PATH, line N", for messages.
  std::string Place() const;

 private:
  enum class Scan { kRecord, kNeedsMore, kHasQuote, kUnclosedQuote, kTextAfterQuote };

  Scan ScanPlain();
  Scan ScanQuoted();
  const char* FindClosingQuote(const char* text) const;
  std::string_view Unescaped(std::string_view text);
  Scan EndRecord(const char* terminator, int64_t inner_lines);
  absl::Status Refill();
  bool exhausted() const { return buffer_offset_ + (limit_ - buffer_.data()) >= end_offset_; }

  FileReader& file_;
  const std::string path_;
  const char separator_;
  const int64_t end_offset_;

  // The bytes read end at `limit_`. A line feed and padding follow, so scans need no bounds check.
  std::vector<char> buffer_;
  int64_t buffer_offset_;
  const char* cursor_;
  const char* limit_;
  int64_t line_;

  Position record_;
  int64_t empty_rows_ = 0;
  std::vector<std::string_view> fields_;
  size_t field_count_ = 0;
  std::deque<std::string> unescaped_;
};

}  // namespace shoal
