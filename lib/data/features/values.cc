#include "lib/data/features/values.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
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

std::optional<double> ParsePlain(std::string_view text) {
  double number = 0;
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), number);
  const bool fits = std::abs(number) <= std::numeric_limits<float>::max();
  return error == std::errc() && end == text.data() + text.size() && fits ? std::optional(number)
                                                                          : std::nullopt;
}

std::optional<double> ParseWith(std::string_view text, char decimal) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  // India has groups of two before the last.
  const std::optional<std::string> plain = Ungrouped(text, decimal, /*smallest_group=*/2);
  const bool only_an_exponent_follows =
      text.empty() || text.starts_with('e') || text.starts_with('E');
  return plain && only_an_exponent_follows ? ParsePlain(*plain + std::string(text)) : std::nullopt;
}

}  // namespace

bool EqualsInAnyCase(std::string_view a, std::string_view b) {
  if (IsAscii(a) && IsAscii(b))
    return absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()});
  return FoldCase(a) == FoldCase(b);
}

bool ParseUncommonNumber(std::string_view text, DecimalMark mark, double& number) {
  std::optional<double> parsed = mark == pb::Dialect::POINT ? ParsePlain(text) : std::nullopt;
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

std::string_view CanonicalId(std::string_view text, DecimalMark mark, std::string& scratch) {
  if (!IsAscii(text)) text = scratch = Composed(text);
  text = TrimmedText(text);
  if (text == "True" || text == "TRUE") return "true";
  if (text == "False" || text == "FALSE") return "false";
  const bool may_be_an_address = std::ranges::count(text, '.') >= 3;
  if (text.empty() || kDigits.find(text.back()) == std::string_view::npos || may_be_an_address)
    return text;
  if (const auto number =
          text.find("e+") != std::string_view::npos ? ParsePlain(text) : std::nullopt;
      number && *number == std::floor(*number) && std::abs(*number) < 1e15) {
    return scratch = std::to_string(static_cast<int64_t>(*number));  // R writes 100000 as 1e+05.
  }
  if (mark == pb::Dialect::UNSURE) mark = DecimalMarkOf(text).value_or(pb::Dialect::POINT);
  std::string_view rest = text;
  std::optional<std::string> plain =
      Ungrouped(rest, mark == pb::Dialect::COMMA ? ',' : '.', /*smallest_group=*/3);
  if (!plain || !rest.empty() || mark == pb::Dialect::UNSURE) return text;
  // Other zeros stay, since 1.10 may be a version and 007 a code.
  if (const size_t last = plain->find_last_not_of('0');
      last != std::string::npos && last > 0 && (*plain)[last] == '.')
    plain->resize(last);
  return scratch = *std::move(plain);
}

std::optional<bool> ParseYesOrNo(std::string_view text, DecimalMark mark) {
  if (text.size() == 1 && (text[0] | 1) == '1') return text[0] == '1';
  if (double number = 0;
      ParseNumber(text, mark, number) && (number == 1 || number == 0 || number == -1))
    return number == 1;
  if (IsAnyOf(text, {"yes", "no"})) return EqualsInAnyCase(text, "yes");
  return std::nullopt;
}

}  // namespace shoal
