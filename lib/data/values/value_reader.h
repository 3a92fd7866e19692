#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lib/data/values/ids.h"
#include "lib/data/values/numbers.h"
#include "lib/data/values/value.h"

namespace shoal {

// The one place that says what a value's id, number and time are, so that they are the same from
// any format, in training and at prediction. For one thread at a time.
class ValueReader {
 public:
  // `mark` is that of numbers which come as text.
  explicit ValueReader(ValueRules rules = ValueRules::kLatest,
                       DecimalMark mark = pb::Dialect::POINT)
      : rules_(rules), mark_(mark) {}

  ValueRules rules() const { return rules_; }
  DecimalMark mark() const { return mark_; }

  // Valid until the next call. Only a single value has one.
  std::string_view Id(const Value& value) {
    return value.type() == Value::Type::kWord && IsSurelyCanonical(value.text())
               ? value.text()
               : UncommonId(value);
  }

  // False unless it is a number that fits a float, or a missing one, which is NaN. A time counts in
  // seconds since 1970.
  bool Number(const Value& value, double& number) const {
    if (value.type() == Value::Type::kWord && ParsePlainDigits(value.text(), number)) return true;
    if (value.type() != Value::Type::kInteger) return UncommonNumber(value, number);
    number = static_cast<double>(value.integer());
    return true;
  }

  // A time, its text, or a number that can be one.
  std::optional<UnixMicros> Time(const Value& value) const;

  // 1, true or yes; 0, -1, false or no.
  std::optional<bool> YesOrNo(const Value& value) const;

  // Whether it is empty, or one of the marks that tools write for no value. Their letter case
  // matters here, since "none" is a likely name for a class.
  bool IsMissingLabel(const Value& value) const;

 private:
  std::string_view UncommonId(const Value& value);
  bool UncommonNumber(const Value& value, double& number) const;

  ValueRules rules_;
  DecimalMark mark_;
  std::string printed_;
  std::string scratch_;
};

// For people to read. A list has a space between its values, and a map's are like key:value.
std::string TextOf(const Value& value);

}  // namespace shoal
