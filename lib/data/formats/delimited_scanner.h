#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/formats/column_batch.h"
#include "lib/io/byte_stream.h"

namespace shoal {

// The separator that stands for any number of spaces and tabs.
inline constexpr std::string_view kAnySpaces = "\\s+";

// Splits a CSV or TSV file into records and fields, knowing nothing of what they mean.
//
// A field that begins with a quote runs to the closing one, and may hold separators, line breaks
// and doubled quotes. Spaces round a field are dropped. Lines end in LF, CRLF or CR. A line with
// nothing but spaces and separators is no record. A record that is not UTF-8 is an error.
class DelimitedScanner {
 public:
  // `text` is at the start of the line with the number `line`.
  DelimitedScanner(ReadBuffer text, std::string path, std::string separator, int64_t line)
      : text_(std::move(text)),
        path_(std::move(path)),
        separator_(std::move(separator)),
        line_(line) {}

  // Moves to the next record. False at the end, and also if the next is not in memory yet while
  // others are kept.
  absl::StatusOr<bool> Next();

  // Goes on in other text, at the start of the line with the number `line`.
  void MoveTo(ReadBuffer text, int64_t line) {
    text_ = std::move(text);
    line_ = line;
  }

  // No record is read that begins at this offset or later.
  void StopAt(int64_t offset) { stop_ = offset; }

  // As in ReadBuffer.
  uint32_t Checksum() { return text_.Checksum(); }

  // Valid until the next call of Next().
  std::span<const Value> fields() const { return {fields_.data() + kept_, field_count_}; }

  // Adds the record to kept(), cut or padded to `width` fields, where it stays until Release().
  void Keep(size_t width);
  std::span<const Value> kept() const { return {fields_.data(), kept_}; }
  void Release();

  // Whether the last error was that of too many fields.
  bool is_too_wide() const { return is_too_wide_; }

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
  const char* AfterSpaces(const char* c) const;
  const char* AfterSeparator(const char* c) const;
  const char* EndOfField(const char* c) const;
  bool MayBeCutShort(const char* c) const;
  bool IsLiteral(const char* open, const char* close) const;
  const char* FindClosingQuote(const char* text) const;
  std::string_view Unescaped(std::string_view text);
  Scan EndRecord(const char* terminator, int64_t inner_lines);
  absl::Status Refill();
  const char* cursor() const { return text_.bytes().data(); }
  const char* limit() const { return cursor() + text_.bytes().size(); }

  ReadBuffer text_;
  const std::string path_;
  const std::string separator_;
  int64_t line_;
  int64_t stop_ = INT64_MAX;

  bool are_words_ = false;  // The record's fields.
  bool is_too_wide_ = false;
  Position record_;
  int64_t empty_rows_ = 0;
  std::vector<Value> fields_;  // Those that are kept, and then the record's.
  size_t kept_ = 0;
  size_t field_count_ = 0;
  std::deque<std::string> unescaped_;
};

}  // namespace shoal
