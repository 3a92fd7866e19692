#include "lib/base/encoding.h"

#include <google/protobuf/stubs/common.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <memory>

#include "absl/strings/ascii.h"

// Not iconv, whose converters are loaded at run time and so would be missing from the image.
namespace shoal {
namespace {

void AppendCharacter(char32_t code, std::string& utf8) {
  const int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<char32_t, 4> kLeads = {0, 0xc0, 0xe0, 0xf0};
  utf8 += static_cast<char>(kLeads[following] | code >> (6 * following));
  for (int i = following - 1; i >= 0; --i)
    utf8 += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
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

bool IsAscii(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isascii); }

std::string Composed(std::string_view utf8) { return Mapped(utf8, 0); }

std::string FoldCase(std::string_view utf8) {
  return IsAscii(utf8) ? absl::AsciiStrToLower({utf8.data(), utf8.size()})
                       : Mapped(utf8, UTF8PROC_CASEFOLD);
}

bool IsUtf8(std::string_view text) {
  return google::protobuf::internal::IsStructurallyValidUTF8(text.data(),
                                                             static_cast<int>(text.size()));
}

std::string FromWindows1252(std::string_view text) {
  constexpr std::u16string_view kFrom0x80 = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
  static_assert(kFrom0x80.size() == 32);
  std::string utf8;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    AppendCharacter(byte >= 0x80 && byte < 0xa0 ? kFrom0x80[byte - 0x80] : byte, utf8);
  }
  return utf8;
}

std::optional<ByteOrder> LooksLikeUtf16(std::string_view opening) {
  if (opening.starts_with(std::string_view("\xff\xfe\0\0", 4))) return std::nullopt;  // UTF-32.
  if (opening.starts_with("\xff\xfe")) return ByteOrder::kLittle;
  if (opening.starts_with("\xfe\xff")) return ByteOrder::kBig;
  const size_t pairs = std::min<size_t>(opening.size() / 2, 64);
  std::array<size_t, 2> zeros{};
  for (size_t i = 0; i < 2 * pairs; ++i) zeros[i % 2] += opening[i] == 0 ? 1 : 0;
  if (2 * zeros[1] > pairs && zeros[0] == 0) return ByteOrder::kLittle;
  if (2 * zeros[0] > pairs && zeros[1] == 0) return ByteOrder::kBig;
  return std::nullopt;
}

bool AppendUtf16(std::string_view& text, ByteOrder order, std::string& utf8) {
  const size_t high = order == ByteOrder::kLittle ? 1 : 0;
  const auto unit = [&](size_t at) -> char32_t {
    return static_cast<unsigned char>(text[at + high]) << 8 |
           static_cast<unsigned char>(text[at + 1 - high]);
  };
  while (text.size() >= 2) {
    char32_t code = unit(0);
    const bool is_pair = code >> 11 == 0xd800 >> 11;
    if (is_pair) {
      if (text.size() < 4) break;
      if (code >= 0xdc00 || unit(2) >> 10 != 0xdc00 >> 10) return false;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(2) & 0x3ff));
    }
    AppendCharacter(code, utf8);
    text.remove_prefix(is_pair ? 4 : 2);
  }
  return true;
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
