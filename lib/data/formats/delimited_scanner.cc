#include "lib/data/formats/delimited_scanner.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/str_replace.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/io/codecs.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace shoal {
namespace {

constexpr size_t kBlock = ReadBuffer::kPadding;

// One bit for each byte of a block for which `test` holds. It is given many bytes at once.
template <typename Test>
[[gnu::always_inline]] inline uint64_t MarkBytes(const char* block, Test test) {
  using Bytes = signed char __attribute__((vector_size(16)));
  uint64_t marks = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < kBlock; i += sizeof(Bytes)) {
    Bytes bytes;
    std::memcpy(&bytes, block + i, sizeof bytes);
    const auto holds = test(bytes);
#ifdef __SSE2__
    marks |= static_cast<uint64_t>(_mm_movemask_epi8(std::bit_cast<__m128i>(holds))) << i;
#else
    for (size_t lane = 0; lane < sizeof(Bytes); ++lane)
      marks |= uint64_t{holds[lane] != 0} << (i + lane);
#endif
  }
  return marks;
}

struct Marks {
  uint64_t separators = 0;
  uint64_t odd = 0;    // What keeps a field from being a word. They are not separators.
  uint64_t stops = 0;  // Line breaks and quotes, which are odd too.
};

Marks FindMarks(const char* block, signed char separator) {
  Marks marks{MarkBytes(block, [&](auto bytes) { return bytes == separator; })};
  // They are signed, so this takes in the bytes outside ASCII.
  marks.odd = MarkBytes(block, [](auto bytes) { return (bytes < '-') | (bytes == '.'); }) &
              ~marks.separators;
  if (marks.odd == 0) return marks;
  marks.stops = MarkBytes(
      block, [](auto bytes) { return (bytes == '\n') | (bytes == '\r') | (bytes == '"'); });
  return marks;
}

bool IsSpace(char c) { return c == ' ' || c == '\t'; }
bool IsLineBreak(char c) { return c == '\n' || c == '\r'; }

std::string_view Trimmed(std::string_view text) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
  return text;
}

// Of text within the buffer, which is padded.
Value FieldOf(std::string_view text) {
  return IsWord(text) ? Value::Word(text) : Value::Text(text);
}

}  // namespace

absl::StatusOr<bool> DelimitedScanner::Next() {
  while (text_.offset() < stop_ && (cursor() < limit() || !text_.exhausted())) {
    record_ = next_position();
    const char* const begin = cursor();
    Scan scan = separator_.size() == 1 ? ScanPlain() : Scan::kHasQuote;
    if (scan == Scan::kHasQuote) scan = ScanQuoted();
    if (scan == Scan::kNeedsMore) {
      if (kept_ > 0) return false;
      SHOAL_RETURN_IF_ERROR(Refill());
    } else if (scan == Scan::kTooWide) {
      is_too_wide_ = true;
      return Invalid("%s: has more than %s fields", Place(), WithCommas(kMostColumns));
    } else if (scan != Scan::kRecord) {
      return Invalid("%s, column %d: %s; a quote inside a quoted field is written twice (\"\")",
                     Place(), field_count_ + 1,
                     scan == Scan::kUnclosedQuote ? "a quote is never closed"
                                                  : "text follows the closing quote");
    } else if (!std::ranges::all_of(fields(), &Value::is_empty) ||
               (field_count_ == 1 && std::find(begin, cursor(), '"') != cursor())) {
      if (!are_words_) SHOAL_RETURN_IF_ERROR(CheckUtf8({begin, cursor()}, path_, record_.line));
      return true;
    } else if (field_count_ > 1) {
      ++empty_rows_;
    }
  }
  return false;
}

void DelimitedScanner::Keep(size_t width) {
  if (field_count_ < width) {
    fields_.resize(kept_ + field_count_);
    fields_.resize(kept_ + width);
  }
  kept_ += width;
  field_count_ = 0;
}

void DelimitedScanner::Release() {
  kept_ = 0;
  field_count_ = 0;
}

std::string DelimitedScanner::Place() const {
  return absl::StrFormat("%s, line %d", path_, record_.line);
}

DelimitedScanner::Scan DelimitedScanner::ScanPlain() {
  size_t count = 0;
  uint64_t odd = 0;
  const char* field = cursor();
  const auto separator = static_cast<signed char>(separator_[0]);
  for (const char* block = cursor();; block += kBlock) {
    const Marks marks = FindMarks(block, separator);
    if (count >= kMostColumns) return Scan::kTooWide;
    if (fields_.size() <= kept_ + count + kBlock) fields_.resize(2 * (kept_ + count + kBlock));
    Value* const out = fields_.data() + kept_;
    const uint64_t before_stop = (marks.stops - 1) & ~marks.stops;
    odd |= marks.odd & before_stop;
    for (uint64_t bits = marks.separators & before_stop; bits != 0; bits &= bits - 1) {
      const char* end = block + static_cast<unsigned>(std::countr_zero(bits));
      out[count++] = Value::Word({field, end});
      field = end + 1;
    }
    if (marks.stops == 0) continue;
    const char* stop = block + std::countr_zero(marks.stops);
    if (*stop == '"') return Scan::kHasQuote;
    out[count++] = Value::Word({field, stop});
    field_count_ = count;
    are_words_ = odd == 0;
    for (size_t i = 0; i < count && !are_words_; ++i) out[i] = FieldOf(Trimmed(out[i].text()));
    return EndRecord(stop, 0);
  }
}

DelimitedScanner::Scan DelimitedScanner::ScanQuoted() {
  field_count_ = 0;
  are_words_ = false;
  if (kept_ == 0) unescaped_.clear();
  for (const char* c = cursor();;) {
    c = AfterSpaces(c);
    Value field;
    const char* close = *c == '"' ? FindClosingQuote(c + 1) : nullptr;
    if (close != nullptr && !IsLiteral(c, close)) {
      if (close == limit()) return text_.exhausted() ? Scan::kUnclosedQuote : Scan::kNeedsMore;
      field = Value::Text(Unescaped({c + 1, close}));
      c = AfterSeparator(close + 1) != nullptr ? close + 1 : AfterSpaces(close + 1);
    } else {
      const char* begin = c;
      c = EndOfField(c);
      field = FieldOf(Trimmed({begin, c}));
    }
    const char* const next = AfterSeparator(c);
    if (next == nullptr && !IsLineBreak(*c))
      return MayBeCutShort(c) ? Scan::kNeedsMore : Scan::kTextAfterQuote;
    if (field_count_ == kMostColumns) return Scan::kTooWide;
    if (fields_.size() <= kept_ + field_count_) fields_.resize(kept_ + field_count_ + 1);
    fields_[kept_ + field_count_++] = field;
    if (next == nullptr) return EndRecord(c, CountLineBreaks({cursor(), c}));
    c = next;
  }
}

const char* DelimitedScanner::AfterSpaces(const char* c) const {
  while (IsSpace(*c) && (separator_.size() > 1 || *c != separator_[0])) ++c;
  return c;
}

const char* DelimitedScanner::EndOfField(const char* c) const {
  while (AfterSeparator(c) == nullptr && !IsLineBreak(*c)) ++c;
  return c;
}

// Whether a separator could begin at `c`, and end in text that is still to be read.
bool DelimitedScanner::MayBeCutShort(const char* c) const {
  return limit() - c < std::ssize(separator_) && !text_.exhausted();
}

// Null unless one begins at `c`.
const char* DelimitedScanner::AfterSeparator(const char* c) const {
  if (separator_.size() == 1) return *c == separator_[0] ? c + 1 : nullptr;
  if (separator_ != kAnySpaces)
    return std::string_view(c, limit()).starts_with(separator_) ? c + separator_.size() : nullptr;
  if (!IsSpace(*c)) return nullptr;
  c = AfterSpaces(c);
  return IsLineBreak(*c) ? nullptr : c;
}

// Files with such separators often have no quoting, so there "Weird Al" Yankovic is a field as it
// stands.
bool DelimitedScanner::IsLiteral(const char* open, const char* close) const {
  const bool is_rarely_quoted = separator_ == "\t" || separator_ == "\x01" || separator_ == "::";
  const std::string_view quoted(open, close);
  if (!is_rarely_quoted || close == limit() || quoted.find(separator_) != std::string_view::npos ||
      quoted.find_first_of("\r\n") != std::string_view::npos)
    return false;
  const char* after = AfterSpaces(close + 1);
  return AfterSeparator(after) == nullptr && !IsLineBreak(*after) && !MayBeCutShort(after);
}

const char* DelimitedScanner::FindClosingQuote(const char* text) const {
  const char* quote = std::find(text, limit(), '"');
  while (quote != limit() && quote[1] == '"') quote = std::find(quote + 2, limit(), '"');
  return quote;
}

std::string_view DelimitedScanner::Unescaped(std::string_view text) {
  if (text.find_first_of("\"\r") == std::string_view::npos) return text;
  // A field is the same whichever line endings the file was saved with.
  return unescaped_.emplace_back(absl::StrReplaceAll(
      {text.data(), text.size()}, {{"\"\"", "\""}, {"\r\n", "\n"}, {"\r", "\n"}}));
}

DelimitedScanner::Scan DelimitedScanner::EndRecord(const char* terminator, int64_t inner_lines) {
  const char* next = terminator + (terminator[0] == '\r' && terminator[1] == '\n' ? 2 : 1);
  if (next > limit() && !text_.exhausted()) return Scan::kNeedsMore;
  text_.Consume(std::min(next, limit()) - cursor());
  line_ += inner_lines + 1;
  return Scan::kRecord;
}

absl::Status DelimitedScanner::Refill() {
  if (text_.bytes().size() < kLongestRecord) return text_.Refill();
  return Invalid("%s: the record is longer than %d MiB; is a quote left open?", Place(),
                 kLongestRecord >> 20);
}

}  // namespace shoal
