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

// Numbers as people write them.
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

// The same for up to eight digits in a Value::Word(), and false for all else. It takes all eight at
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

// 1260.50 for 1,260.50 or 1.260,50, as `mark` has it. Nothing unless all of it is such a number.
std::optional<std::string> WithoutThousands(std::string_view text, DecimalMark mark);

// Takes only what C would: no thousands, and a decimal point.
std::optional<double> ParsePlainNumber(std::string_view text);

}  // namespace shoal
