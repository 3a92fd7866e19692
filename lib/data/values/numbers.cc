#include "lib/data/values/numbers.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>

#include "lib/base/encoding.h"

namespace shoal {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kLongestGroupedNumber = 64;

bool IsAnyOf(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return EqualsInAnyCase(text, word); });
}

bool Take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

size_t TakeDigits(std::string_view& text, std::string& plain) {
  const size_t count = std::min(text.size(), text.find_first_not_of(kDigits));
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

// Turns 1 234,5 into 1234.5 if `decimal` is the comma. What follows the fraction is left in `text`.
std::optional<std::string> Ungrouped(std::string_view& text, char decimal, size_t smallest_group) {
  if (text.size() > kLongestGroupedNumber) return std::nullopt;
  std::string plain = Take(text, "-") || Take(text, "\u2212") ? "-" : "";
  const bool may_group = !text.starts_with('0');
  size_t digits = TakeDigits(text, plain);
  const std::array<std::string_view, 6> separators = {
      decimal == '.' ? "," : ".", " ", "'", "\u2019", "\u00a0", "\u202f"};
  const auto* separator =
      std::ranges::find_if(separators, [&](std::string_view one) { return text.starts_with(one); });
  if (separator != separators.end()) {
    if (!may_group || digits < 1 || digits > 3) return std::nullopt;
    while (Take(text, *separator)) {
      digits = TakeDigits(text, plain);
      if (digits < smallest_group || digits > 3) return std::nullopt;
    }
    if (digits != 3) return std::nullopt;
  }
  if (Take(text, {&decimal, 1})) digits += TakeDigits(text, plain += '.');
  return digits > 0 ? std::optional(plain) : std::nullopt;
}

std::optional<double> ParseWith(std::string_view text, char decimal) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  // India has groups of two before the last.
  const std::optional<std::string> plain = Ungrouped(text, decimal, /*smallest_group=*/2);
  const bool only_an_exponent_follows =
      text.empty() || text.starts_with('e') || text.starts_with('E');
  return plain && only_an_exponent_follows ? ParsePlainNumber(*plain + std::string(text))
                                           : std::nullopt;
}

}  // namespace

std::optional<double> ParsePlainNumber(std::string_view text) {
  double number = 0;
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), number);
  const bool fits = std::abs(number) <= std::numeric_limits<float>::max();
  return error == std::errc() && end == text.data() + text.size() && fits ? std::optional(number)
                                                                          : std::nullopt;
}

bool ParseUncommonNumber(std::string_view text, DecimalMark mark, double& number) {
  std::optional<double> parsed = mark == pb::Dialect::POINT ? ParsePlainNumber(text) : std::nullopt;
  if (!parsed) {
    text = TrimmedText(text);
    const auto by_point = mark == pb::Dialect::COMMA ? std::nullopt : ParseWith(text, '.');
    const auto by_comma = mark == pb::Dialect::POINT ? std::nullopt : ParseWith(text, ',');
    if (by_point && by_comma && *by_point != *by_comma) return false;
    parsed = by_point ? by_point : by_comma;
    if (!parsed && IsAnyOf(text, {"true", "false"})) parsed = EqualsInAnyCase(text, "true") ? 1 : 0;
    if (!parsed &&
        IsAnyOf(text, {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "\\n"}))
      parsed = kMissing;
  }
  if (parsed) number = Settled(*parsed);
  return parsed.has_value();
}

std::optional<DecimalMark> DecimalMarkOf(std::string_view text) {
  if (text.find_first_of(".,") == std::string_view::npos) return std::nullopt;
  const bool by_point = ParseWith(TrimmedText(text), '.').has_value();
  const bool by_comma = ParseWith(TrimmedText(text), ',').has_value();
  if (by_point == by_comma) return by_point ? std::optional(pb::Dialect::UNSURE) : std::nullopt;
  return by_point ? pb::Dialect::POINT : pb::Dialect::COMMA;
}

std::optional<std::string> WithoutThousands(std::string_view text, DecimalMark mark) {
  if (mark == pb::Dialect::UNSURE) mark = DecimalMarkOf(text).value_or(pb::Dialect::POINT);
  if (mark == pb::Dialect::UNSURE) return std::nullopt;
  std::optional<std::string> plain =
      Ungrouped(text, mark == pb::Dialect::COMMA ? ',' : '.', /*smallest_group=*/3);
  return text.empty() ? plain : std::nullopt;
}

}  // namespace shoal
