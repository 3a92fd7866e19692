#include "lib/data/values/value_reader.h"

#include <array>
#include <charconv>

#include "lib/base/encoding.h"

namespace shoal {
namespace {

template <typename Number>
std::string ShortestTextOf(Number number) {
  // The shortest form of 100000 is 1e+05, which would be another id.
  if (number == std::floor(number) && std::abs(number) < 0x1p63)
    return std::to_string(static_cast<int64_t>(number));
  std::array<char, 32> digits;
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

double SecondsOf(UnixMicros time) { return Settled(static_cast<double>(time) / kMicrosPerSecond); }

}  // namespace

std::string_view ValueReader::UncommonId(const Value& value) {
  if (value.is_text()) return CanonicalId(value.text(), mark_, rules_, scratch_);
  printed_ = TextOf(value);
  if (value.type() == Value::Type::kInteger || value.type() == Value::Type::kTime) return printed_;
  return CanonicalId(printed_, pb::Dialect::POINT, rules_, scratch_);
}

bool ValueReader::UncommonNumber(const Value& value, double& number) const {
  switch (value.type()) {
    case Value::Type::kWord:
    case Value::Type::kTruth:
    case Value::Type::kText: {
      if (ParseNumber(value.text(), mark_, number)) return true;
      const std::optional<UnixMicros> time = ParseTime(TrimmedText(value.text()));
      if (!time || rules_ == ValueRules::kFirst) return false;
      number = SecondsOf(*time);
      return true;
    }
    case Value::Type::kNumeral: return ParseNumber(value.text(), pb::Dialect::POINT, number);
    case Value::Type::kFloat:
    case Value::Type::kDouble:
      number = Settled(value.real());
      return std::abs(number) <= std::numeric_limits<float>::max();
    case Value::Type::kTime: number = SecondsOf(value.time()); return true;
    default: return false;
  }
}

std::optional<UnixMicros> ValueReader::Time(const Value& value) const {
  if (value.type() == Value::Type::kTime) return value.time();
  if (const auto time = value.is_text() ? ParseTime(TrimmedText(value.text())) : std::nullopt)
    return time;
  double number = 0;
  return Number(value, number) ? TimeOfNumber(number) : std::nullopt;
}

std::optional<bool> ValueReader::YesOrNo(const Value& value) const {
  // Labels come at random, so the two usual ones are told apart without a branch.
  if (value.type() == Value::Type::kWord && value.text().size() == 1 &&
      (value.text()[0] | 1) == '1')
    return value.text()[0] == '1';
  if (double number = 0; Number(value, number) && (number == 1 || number == 0 || number == -1))
    return number == 1;
  if (!value.is_text()) return std::nullopt;
  if (EqualsInAnyCase(value.text(), "yes")) return true;
  return EqualsInAnyCase(value.text(), "no") ? std::optional(false) : std::nullopt;
}

bool ValueReader::IsMissingLabel(const Value& value) const {
  static constexpr std::array<std::string_view, 12> kMarks = {
      "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "NULL", "null", "\\N"};
  if (!value.is_text()) return false;
  const std::string_view text =
      value.type() == Value::Type::kWord ? value.text() : TrimmedText(value.text());
  if (text.empty()) return true;
  const bool is_digit = '0' <= text[0] && text[0] <= '9';
  return !is_digit && rules_ != ValueRules::kFirst && std::ranges::count(kMarks, text) > 0;
}

std::string TextOf(const Value& value) {
  switch (value.type()) {
    case Value::Type::kWord:
    case Value::Type::kTruth:
    case Value::Type::kText:
    case Value::Type::kNumeral: return std::string(value.text());
    case Value::Type::kInteger: return std::to_string(value.integer());
    case Value::Type::kFloat: return ShortestTextOf(static_cast<float>(value.real()));
    case Value::Type::kDouble: return ShortestTextOf(value.real());
    case Value::Type::kTime: return FormatTime(value.time());
    default: break;
  }
  std::string text;
  for (size_t i = 0; i < value.items().size(); ++i) {
    if (i > 0) text += value.type() == Value::Type::kMap && i % 2 == 1 ? ':' : ' ';
    text += TextOf(value.items()[i]);
  }
  return text;
}

}  // namespace shoal
