#pragma once

#include <optional>
#include <string>
#include <string_view>

// Text as Windows and spreadsheets save it, turned into UTF-8.
namespace shoal {

inline constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

bool IsAscii(std::string_view text);
bool IsUtf8(std::string_view text);

// Windows-1252, which is Latin-1 with a few more characters.
std::string FromWindows1252(std::string_view text);

inline std::string AsUtf8(std::string_view text) {
  return IsUtf8(text) ? std::string(text) : FromWindows1252(text);
}

enum class ByteOrder { kLittle, kBig };

// By its byte-order mark, or by the zero bytes that go with ASCII.
std::optional<ByteOrder> LooksLikeUtf16(std::string_view opening);

// Converts the whole characters at the front of `text`, and takes them off it. False at one that is
// not valid.
bool AppendUtf16(std::string_view& text, ByteOrder order, std::string& utf8);

// Unicode's form C, in which é is one character. macOS writes it as two.
std::string Composed(std::string_view utf8);

// Composed, and without letter case.
std::string FoldCase(std::string_view utf8);

// Without the spaces, tabs and no-break spaces at either end.
std::string_view TrimmedText(std::string_view utf8);

}  // namespace shoal
