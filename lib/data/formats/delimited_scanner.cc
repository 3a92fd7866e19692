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

// One bit for each byte of a block.
struct Marks {
  uint64_t separators = 0;
  uint64_t stops = 0;  // Line breaks and quotes.
  uint64_t odd = 0;    // What keeps a row from being plain, and more. Separators may be among them.
};

Marks FindMarks(const char* block, char separator) {
  Marks marks;
#ifdef __SSE2__
#pragma GCC unroll 4
  for (size_t i = 0; i < kBlock; i += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + i));
    const auto is = [&](char wanted) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted)); };
    marks.separators |= static_cast<uint64_t>(_mm_movemask_epi8(is(separator))) << i;
    marks.stops |= static_cast<uint64_t>(_mm_movemask_epi8(is('\n') | is('\r') | is('"'))) << i;
    // Signed, so this takes in the bytes outside ASCII.
    const __m128i low = _mm_cmplt_epi8(bytes, _mm_set1_epi8('-'));
    marks.odd |= static_cast<uint64_t>(_mm_movemask_epi8(low | is('.'))) << i;
  }
#else
  for (size_t i = 0; i < kBlock; ++i) {
    marks.separators |= uint64_t{block[i] == separator} << i;
    marks.stops |= uint64_t{block[i] == '\n' || block[i] == '\r' || block[i] == '"'} << i;
    marks.odd |= uint64_t{static_cast<signed char>(block[i]) < '-' || block[i] == '.'} << i;
  }
#endif
  return marks;
}

bool IsSpace(char c) { return c == ' ' || c == '\t'; }
bool IsLineBreak(char c) { return c == '\n' || c == '\r'; }

std::string_view Trimmed(std::string_view text) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
  return text;
}

const char* AfterSpaces(const char* c, char separator) {
  while (IsSpace(*c) && *c != separator) ++c;
  return c;
}

}  // namespace

absl::StatusOr<bool> DelimitedScanner::Next() {
  while (cursor() < limit() || !text_.exhausted()) {
    record_ = next_position();
    const char* const begin = cursor();
    Scan scan = ScanPlain();
    const bool quoted = scan == Scan::kHasQuote;
    if (quoted) scan = ScanQuoted();
    if (scan == Scan::kNeedsMore) {
      SHOAL_RETURN_IF_ERROR(Refill());
    } else if (scan == Scan::kTooWide) {
      return Invalid("%s: has more than %s fields", Place(), WithCommas(kMostColumns));
    } else if (scan != Scan::kRecord) {
      return Invalid("%s, column %d: %s; a quote inside a quoted field is written twice (\"\")",
                     Place(), field_count_ + 1,
                     scan == Scan::kUnclosedQuote ? "a quote is never closed"
                                                  : "text follows the closing quote");
    } else if ((quoted && field_count_ == 1) ||
               !std::ranges::all_of(fields(), &std::string_view::empty)) {
      if (!plain_) SHOAL_RETURN_IF_ERROR(CheckUtf8({begin, cursor()}, path_, record_.line));
      return true;
    } else if (field_count_ > 1) {
      ++empty_rows_;
    }
  }
  return false;
}

std::string DelimitedScanner::Place() const {
  return absl::StrFormat("%s, line %d", path_, record_.line);
}

DelimitedScanner::Scan DelimitedScanner::ScanPlain() {
  size_t count = 0;
  uint64_t odd = 0;
  const char* field = cursor();
  for (const char* block = cursor();; block += kBlock) {
    const Marks marks = FindMarks(block, separator_);
    if (count >= kMostColumns) return Scan::kTooWide;
    if (fields_.size() <= count + kBlock) fields_.resize(2 * (count + kBlock));
    std::string_view* const out = fields_.data();
    const uint64_t before_stop = (marks.stops - 1) & ~marks.stops;
    odd |= marks.odd & ~marks.separators & before_stop;
    for (uint64_t bits = marks.separators & before_stop; bits != 0; bits &= bits - 1) {
      const char* end = block + std::countr_zero(bits);
      out[count++] = {field, end};
      field = end + 1;
    }
    if (marks.stops == 0) continue;
    const char* stop = block + std::countr_zero(marks.stops);
    if (*stop == '"') return Scan::kHasQuote;
    out[count++] = {field, stop};
    field_count_ = count;
    plain_ = odd == 0;
    if (!plain_) std::transform(out, out + count, out, Trimmed);
    return EndRecord(stop, 0);
  }
}

DelimitedScanner::Scan DelimitedScanner::ScanQuoted() {
  field_count_ = 0;
  plain_ = false;
  unescaped_.clear();
  for (const char* c = cursor();; ++c) {
    c = AfterSpaces(c, separator_);
    std::string_view field;
    const char* close = *c == '"' ? FindClosingQuote(c + 1) : nullptr;
    if (close != nullptr && !IsLiteral(c, close)) {
      if (close == limit()) return text_.exhausted() ? Scan::kUnclosedQuote : Scan::kNeedsMore;
      field = Unescaped({c + 1, close});
      c = AfterSpaces(close + 1, separator_);
      if (*c != separator_ && !IsLineBreak(*c)) return Scan::kTextAfterQuote;
    } else {
      const char* begin = c;
      while (*c != separator_ && !IsLineBreak(*c)) ++c;
      field = Trimmed({begin, c});
    }
    if (field_count_ == kMostColumns) return Scan::kTooWide;
    if (fields_.size() == field_count_) fields_.emplace_back();
    fields_[field_count_++] = field;
    if (*c != separator_) return EndRecord(c, CountLineBreaks({cursor(), c}));
  }
}

// Much TSV has no quoting, so there "Weird Al" Yankovic is a field as it stands.
bool DelimitedScanner::IsLiteral(const char* open, const char* close) const {
  if (separator_ != '\t' || close == limit() ||
      std::string_view(open, close).find_first_of("\t\r\n") != std::string_view::npos)
    return false;
  const char* after = close + 1;
  while (*after == ' ') ++after;
  return *after != '\t' && !IsLineBreak(*after);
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
