#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "proto/data.pb.h"

// What the text of a cell means. Every format comes down to text, so all of them agree.
namespace shoal {

using DecimalMark = pb::Dialect::DecimalMark;

inline constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

// A fraction is kept to a float's precision, so 0.1 is the same from a file of floats as from text.
inline double Settled(double number) {
  constexpr double kNoFloatHasAFraction = 0x1p24;
  return number == std::floor(number) || std::abs(number) >= kNoFloatHasAFraction
             ? number
             : static_cast<float>(number);
}

bool ParseUncommonNumber(std::string_view text, DecimalMark mark, double& number);

// False unless the text is a number that fits a float, or stands for a missing one, which is NaN.
inline bool ParseNumber(std::string_view text, DecimalMark mark, double& number) {
  constexpr size_t kExactDigits = 15;
  if (text.size() > kExactDigits) return ParseUncommonNumber(text, mark, number);
  int64_t whole = 0;
  for (const char c : text) {
    const unsigned digit = static_cast<unsigned char>(c) - '0';
    if (digit > 9) return ParseUncommonNumber(text, mark, number);
    whole = whole * 10 + digit;
  }
  number = text.empty() ? kMissing : static_cast<double>(whole);
  return true;
}

// The same for up to eight digits in a plain row, and false for all else. It takes all eight at
// once, since a loop's end would be mispredicted for nearly every field.
inline bool ParsePlainDigits(std::string_view text, double& number) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  static constexpr std::array kIfEmpty = {0.0, kMissing};
  uint64_t digits = 0;
  if (text.size() > sizeof digits) return false;
  std::memcpy(&digits, text.data(), sizeof digits);
  const size_t half_shift = 4 * (sizeof digits - text.size());
  digits = (digits ^ '0' * kEachByte) << half_shift << half_shift;
  if (((digits + (0x80 - 10) * kEachByte) & 0x80 * kEachByte) != 0) return false;
  digits = (digits * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
  digits = (digits * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
  digits = (digits * (10000ULL << 32 | 1)) >> 32;
  number = static_cast<int32_t>(digits) + kIfEmpty[text.empty() ? 1 : 0];
  return true;
}

// What a cell tells of its file's decimal mark: 1,5 one thing, 1,500 that it matters, and 15
// nothing.
std::optional<DecimalMark> DecimalMarkOf(std::string_view text);

// The one spelling of an id: composed, with no spaces round it, 1260 for 1,260.0 and true for TRUE.
// The result may lie in `scratch`.
std::string_view CanonicalId(std::string_view text, DecimalMark mark, std::string& scratch);

// Whether a field of a plain row is its own canonical id, at a glance.
inline bool IsSurelyCanonical(std::string_view text) {
  return text.size() - 4 > 1 || (text[0] != 'T' && text[0] != 'F');
}

// 1, true or yes; 0, -1, false or no.
std::optional<bool> ParseYesOrNo(std::string_view text, DecimalMark mark);

bool EqualsInAnyCase(std::string_view a, std::string_view b);

}  // namespace shoal
