#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// Within Shoal all text is UTF-8. The C library's iconv makes that of any other encoding.
namespace shoal {

inline constexpr std::string_view kUtf8 = "UTF-8";
inline constexpr std::string_view kWindows1252 = "WINDOWS-1252";
inline constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

bool IsAscii(std::string_view text);
bool IsUtf8(std::string_view text);

// What is no code point adds nothing.
void AppendUtf8(char32_t code_point, std::string& text);

// The bytes before the first that is not UTF-8.
std::string_view Utf8Prefix(std::string_view bytes);

// LF, CRLF and CR count as one each.
int64_t CountLineBreaks(std::string_view text);

// The name by which iconv is asked for an encoding. No name at all means UTF-8.
std::string StandardEncoding(const std::string& name);

// The standard name of what the byte-order mark of `opening` says, or else of `declared`.
std::string EncodingOf(std::string_view opening, const std::string& declared);

// Turns the text of one encoding into UTF-8, piece by piece. For one thread at a time.
class Transcoder {
 public:
  // INVALID_ARGUMENT if there is no such encoding.
  static absl::StatusOr<Transcoder> From(const std::string& encoding);

  // Moves the whole characters at the front of `bytes` to the end of `utf8`. False at one that is
  // not valid, or that the last piece cuts short.
  bool Append(std::string_view& bytes, bool is_last, std::string& utf8);

 private:
  explicit Transcoder(void* descriptor);

  std::unique_ptr<void, int (*)(void*)> descriptor_;
};

// The text of a manifest or a request, which is UTF-8 unless a byte-order mark says otherwise. The
// mark is dropped. INVALID_ARGUMENT names the first line that is not valid.
absl::StatusOr<std::string> DecodeDocument(std::string_view bytes);

// The text that stands for bytes which need not be text, such as a binary id or a path. UTF-8 is
// itself, and anything else gets one character for each byte. Stored keys are hashes of this text,
// so it is part of the stored format.
std::string TextOfBytes(std::string_view bytes);

// Unicode's form C, in which é is one character. macOS writes it as two.
std::string Composed(std::string_view utf8);

// Composed, and without letter case.
std::string FoldCase(std::string_view utf8);
bool EqualsInAnyCase(std::string_view a, std::string_view b);

// Without the spaces, tabs and no-break spaces at either end.
std::string_view TrimmedText(std::string_view utf8);

}  // namespace shoal
