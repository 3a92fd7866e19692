#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/formats/rows.h"

namespace shoal {

// Splits a CSV or TSV file into records and fields, knowing nothing of what they mean.
//
// A field that begins with a quote runs to the closing one, and may hold separators, line breaks
// and doubled quotes. Spaces round a field are dropped. Lines end in LF, CRLF or CR. A line with
// nothing but spaces and separators is no record. A record that is not UTF-8 is an error.
class DelimitedScanner {
 public:
  // `text` is at the start of the line with the number `line`.
  DelimitedScanner(ReadBuffer text, std::string path, char separator, int64_t line)
      : text_(std::move(text)), path_(std::move(path)), separator_(separator), line_(line) {}

  // Moves to the next record. False at the end.
  absl::StatusOr<bool> Next();

  // Valid until the next call of Next().
  std::span<const std::string_view> fields() const { return {fields_.data(), field_count_}; }

  // As Row::plain.
  bool plain() const { return plain_; }

  // Where the current record begins, and where the scan for the next will.
  Position position() const { return record_; }
  Position next_position() const { return {text_.offset(), line_}; }

  // How many lines of separators only have been passed over.
  int64_t empty_rows() const { return empty_rows_; }

  // "PATH, line N", for messages.
  std::string Place() const;

 private:
  enum class Scan { kRecord, kNeedsMore, kHasQuote, kUnclosedQuote, kTextAfterQuote, kTooWide };

  Scan ScanPlain();
  Scan ScanQuoted();
  bool IsLiteral(const char* open, const char* close) const;
  const char* FindClosingQuote(const char* text) const;
  std::string_view Unescaped(std::string_view text);
  Scan EndRecord(const char* terminator, int64_t inner_lines);
  absl::Status Refill();
  const char* cursor() const { return text_.bytes().data(); }
  const char* limit() const { return cursor() + text_.bytes().size(); }

  ReadBuffer text_;
  const std::string path_;
  const char separator_;
  int64_t line_;

  bool plain_ = false;
  Position record_;
  int64_t empty_rows_ = 0;
  std::vector<std::string_view> fields_;
  size_t field_count_ = 0;
  std::deque<std::string> unescaped_;
};

}  // namespace shoal
