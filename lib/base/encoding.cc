#include "lib/base/encoding.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

// Most data is ASCII, so this takes 16 bytes at once.
size_t CountLeadingAscii(std::string_view text) {
  constexpr uint64_t kHighBits = 0x8080808080808080;
  size_t count = 0;
  for (std::array<uint64_t, 2> words; count + sizeof words <= text.size(); count += sizeof words) {
    std::memcpy(words.data(), &text[count], sizeof words);
    if (((words[0] | words[1]) & kHighBits) != 0) break;
  }
  while (count < text.size() && absl::ascii_isascii(text[count])) ++count;
  return count;
}

// Windows-1252's, or else Latin-1's for the five bytes that it leaves unused.
std::array<std::string, 256> CharactersOfBytes() {
  std::array<std::string, 256> characters;
  absl::StatusOr<Transcoder> windows = Transcoder::From(std::string(kWindows1252));
  SHOAL_CHECK(windows.ok());
  for (size_t code = 0; code < characters.size(); ++code) {
    const auto byte = static_cast<char>(code);
    std::string_view rest(&byte, 1);
    if (!windows->Append(rest, /*is_last=*/true, characters[code]))
      characters[code] = {'\xc2', byte};
  }
  return characters;
}

// Text that is not UTF-8 stays as it is.
std::string Mapped(std::string_view text, int options) {
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &mapped,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  return size < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(mapped), size);
}

}  // namespace

bool IsAscii(std::string_view text) { return CountLeadingAscii(text) == text.size(); }

std::string Composed(std::string_view utf8) { return Mapped(utf8, 0); }

std::string FoldCase(std::string_view utf8) {
  return IsAscii(utf8) ? absl::AsciiStrToLower({utf8.data(), utf8.size()})
                       : Mapped(utf8, UTF8PROC_CASEFOLD);
}

bool IsUtf8(std::string_view text) { return Utf8Prefix(text).size() == text.size(); }

void AppendUtf8(char32_t code_point, std::string& text) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(bytes.begin(),
              bytes.begin() + utf8proc_encode_char(static_cast<int32_t>(code_point), bytes.data()));
}

std::string_view Utf8Prefix(std::string_view bytes) {
  size_t valid = 0;
  while ((valid += CountLeadingAscii(bytes.substr(valid))) < bytes.size()) {
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t size =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(&bytes[valid]),
                         std::ssize(bytes.substr(valid)), &character);
    if (size < 0) break;
    valid += size;
  }
  return bytes.substr(0, valid);
}

int64_t CountLineBreaks(std::string_view text) {
  int64_t breaks = 0;
  for (char last = 0; const char c : text) {
    if (c == '\r' || (c == '\n' && last != '\r')) ++breaks;
    last = c;
  }
  return breaks;
}

std::string StandardEncoding(const std::string& name) {
  // As in browsers, three names stand for the wider encodings that Windows saves under them.
  // iconv's own Shift_JIS would even turn a backslash into a yen sign.
  static const std::map<std::string, std::string_view> synonyms = {{"", kUtf8},
                                                                   {"UTF8", kUtf8},
                                                                   {"CP1252", kWindows1252},
                                                                   {"LATIN1", kWindows1252},
                                                                   {"ISO88591", kWindows1252},
                                                                   {"SHIFTJIS", "CP932"},
                                                                   {"SJIS", "CP932"},
                                                                   {"GB2312", "GBK"}};
  const std::string upper = absl::AsciiStrToUpper(name);
  const auto found = synonyms.find(absl::StrReplaceAll(upper, {{"-", ""}, {"_", ""}}));
  return found == synonyms.end() ? upper : std::string(found->second);
}

std::string EncodingOf(std::string_view opening, const std::string& declared) {
  // UTF-32LE's mark begins with UTF-16LE's, and so comes first.
  constexpr std::pair<std::string_view, std::string_view> kMarks[] = {
      {kUtf8Mark, kUtf8},
      {{"\xff\xfe\0\0", 4}, "UTF-32LE"},
      {{"\0\0\xfe\xff", 4}, "UTF-32BE"},
      {"\xff\xfe", "UTF-16LE"},
      {"\xfe\xff", "UTF-16BE"}};
  for (const auto& [mark, encoding] : kMarks) {
    if (opening.starts_with(mark)) return std::string(encoding);
  }
  return StandardEncoding(declared);
}

Transcoder::Transcoder(void* descriptor) : descriptor_(descriptor, iconv_close) {}

absl::StatusOr<Transcoder> Transcoder::From(const std::string& encoding) {
  // iconv passes over odd characters, and takes what is then an empty name for the locale's.
  const bool is_name = std::ranges::all_of(
      encoding, [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; });
  if (is_name) {
    iconv_t descriptor = iconv_open("UTF-8", StandardEncoding(encoding).c_str());
    if (reinterpret_cast<intptr_t>(descriptor) != -1) return Transcoder(descriptor);
  }
  return Invalid(
      "%s is not an encoding; give one that iconv -l lists, such as windows-1252, windows-1251, "
      "shift_jis, gbk or utf-16le",
      Quoted(encoding));
}

bool Transcoder::Append(std::string_view& bytes, bool is_last, std::string& utf8) {
  // Returns why iconv stopped, as an errno.
  const auto convert = [&](char** in, size_t* in_size) {
    std::array<char, 64 << 10> piece;
    char* out = piece.data();
    size_t room = piece.size();
    const int error = iconv(descriptor_.get(), in, in_size, &out, &room) == SIZE_MAX ? errno : 0;
    utf8.append(piece.data(), out);
    return error;
  };
  char* in = const_cast<char*>(bytes.data());
  size_t in_size = bytes.size();
  int error = E2BIG;
  while (error == E2BIG) error = convert(&in, &in_size);
  bytes = {in, in_size};
  // Some converters hold a letter back, in case an accent follows.
  if (is_last && error == 0) error = convert(nullptr, nullptr);
  return error == 0 || (error == EINVAL && !is_last);
}

absl::StatusOr<std::string> DecodeDocument(std::string_view bytes) {
  const std::string encoding = EncodingOf(bytes, "");
  std::string text;
  if (encoding == kUtf8) {
    text = Utf8Prefix(bytes);
    bytes.remove_prefix(text.size());
  } else {
    SHOAL_ASSIGN_OR_RETURN(Transcoder transcoder, Transcoder::From(encoding));
    transcoder.Append(bytes, /*is_last=*/true, text);
  }
  if (!bytes.empty())
    return Invalid("line %d: is not valid %s; encode it as UTF-8", CountLineBreaks(text) + 1,
                   encoding);
  if (text.starts_with(kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  return text;
}

std::string TextOfBytes(std::string_view bytes) {
  if (IsUtf8(bytes)) return std::string(bytes);
  static const std::array<std::string, 256> characters = CharactersOfBytes();
  std::string text;
  for (const char byte : bytes) text += characters[static_cast<unsigned char>(byte)];
  return text;
}

bool EqualsInAnyCase(std::string_view a, std::string_view b) {
  if (IsAscii(a) && IsAscii(b))
    return absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()});
  return FoldCase(a) == FoldCase(b);
}

std::string_view TrimmedText(std::string_view utf8) {
  for (size_t before = 0; before != utf8.size();) {
    before = utf8.size();
    for (const std::string_view space : {" ", "\t", "\u00a0"}) {
      if (utf8.starts_with(space)) utf8.remove_prefix(space.size());
      if (utf8.ends_with(space)) utf8.remove_suffix(space.size());
    }
  }
  return utf8;
}

}  // namespace shoal
