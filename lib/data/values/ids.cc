#include "lib/data/values/ids.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "lib/base/encoding.h"
#include "lib/data/values/times.h"

namespace shoal {
namespace {

bool AreDigits(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

std::string_view Tidied(std::string_view text, DecimalMark mark, std::string& scratch) {
  if (!IsAscii(text)) text = scratch = Composed(text);
  text = TrimmedText(text);
  if (text == "True" || text == "TRUE") return "true";
  if (text == "False" || text == "FALSE") return "false";
  const bool may_be_an_address = std::ranges::count(text, '.') >= 3;
  if (text.empty() || !absl::ascii_isdigit(text.back()) || may_be_an_address) return text;
  if (const auto number =
          text.find("e+") != std::string_view::npos ? ParsePlainNumber(text) : std::nullopt;
      number && *number == std::floor(*number) && std::abs(*number) < 1e15) {
    return scratch = std::to_string(static_cast<int64_t>(*number));  // R writes 100000 as 1e+05.
  }
  std::optional<std::string> plain = WithoutThousands(text, mark);
  if (!plain) return text;
  if (const size_t last = plain->find_last_not_of('0');
      last != std::string::npos && last > 0 && (*plain)[last] == '.')
    plain->resize(last);
  return scratch = *std::move(plain);
}

// Moves the point of 1.5E-7 or 2e+20, digit by digit so that nothing is rounded. Without a point or
// a sign, as in 1e5, it is more likely a hash.
std::optional<std::string> WithoutExponent(std::string_view number) {
  constexpr int kFarthest = 80;  // Beyond any decimal's scale.
  const size_t e = number.find_first_of("eE");
  if (e == std::string_view::npos || e == 0 || !absl::ascii_isdigit(number[0])) return std::nullopt;
  const bool has_point = number[1] == '.';
  const std::string_view fraction = has_point ? number.substr(2, e - 2) : number.substr(1, e - 1);
  const std::string_view power = number.substr(e + 1);
  int exponent = 0;
  if (!(has_point ? AreDigits(fraction) : fraction.empty() && !AreDigits(power)) ||
      !absl::SimpleAtoi({power.data(), power.size()}, &exponent) || exponent < -kFarthest ||
      exponent > kFarthest)
    return std::nullopt;
  std::string digits = std::string(std::max(0, -exponent), '0') + number[0] + std::string(fraction);
  const size_t whole = 1 + std::max(0, exponent);
  digits.resize(std::max(digits.size(), whole + 1), '0');
  return digits.insert(whole, ".").erase(0, std::min(whole - 1, digits.find_first_not_of('0')));
}

// A decimal column pads 1.5 to its scale, a float does not, and each may write an exponent.
std::optional<std::string> ShortestDecimal(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  if (text.empty() || !absl::ascii_isdigit(text.front()) || !absl::ascii_isdigit(text.back()))
    return std::nullopt;
  std::optional<std::string> digits = WithoutExponent(text);
  if (!digits) {
    const size_t point = text.find('.');
    if (point == std::string_view::npos) return text == "0" ? std::optional("0") : std::nullopt;
    if (!AreDigits(text.substr(0, point)) || !AreDigits(text.substr(point + 1)))
      return std::nullopt;
    digits = text;
  }
  digits->erase(digits->find_last_not_of('0') + 1);
  if (digits->ends_with('.')) digits->pop_back();
  return is_negative && *digits != "0" ? "-" + *digits : digits;
}

bool IsUuidWithCapitals(std::string_view text) {
  constexpr std::string_view kShape = "00000000-0000-0000-0000-000000000000";
  const auto fits = [](char c, char wanted) {
    return wanted == '-' ? c == '-' : absl::ascii_isxdigit(c);
  };
  return std::ranges::equal(text, kShape, fits) && std::ranges::any_of(text, absl::ascii_isupper);
}

}  // namespace

std::string_view CanonicalId(std::string_view text, DecimalMark mark, ValueRules rules,
                             std::string& scratch) {
  text = Tidied(text, mark, scratch);
  if (rules == ValueRules::kFirst) return text;
  if (const auto time = ParseTime(text)) return scratch = FormatTime(*time);
  if (const auto micros = ParseTimeOfDay(text)) return scratch = FormatTimeOfDay(*micros);
  if (IsUuidWithCapitals(text)) return scratch = absl::AsciiStrToLower({text.data(), text.size()});
  if (auto decimal = ShortestDecimal(text)) return scratch = *std::move(decimal);
  return text;
}

}  // namespace shoal
