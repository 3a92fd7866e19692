#include "lib/data/decoder.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "absl/strings/match.h"
#include "lib/core/hash.h"
#include "lib/core/status.h"
#include "lib/core/text.h"

namespace shoal {
namespace {

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
constexpr const char* kNotANumber =
    "is not a finite number; correct it, leave it empty, or make the feature categorical";

template <typename Words>
bool IsAnyOf(std::string_view text, const Words& words) {
  return std::ranges::any_of(words, [&](const auto& word) {
    return absl::EqualsIgnoreCase({text.data(), text.size()}, word);
  });
}

bool ParseUncommonNumber(std::string_view text, double& number) {
  static constexpr std::array kMissingWords = {"?", "na", "n/a", "nan", "null", "\\n"};
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && end == text.data() + text.size() &&
      std::abs(number) <= std::numeric_limits<float>::max()) {
    return true;
  }
  number = kMissing;
  return IsAnyOf(text, kMissingWords);
}

// False unless the text is a number that fits a float, or stands for a missing one.
inline bool ParseNumber(std::string_view text, double& number) {
  constexpr size_t kExactDigits = 15;
  if (text.size() > kExactDigits) return ParseUncommonNumber(text, number);
  int64_t whole = 0;
  for (const char c : text) {
    const unsigned digit = static_cast<unsigned char>(c) - '0';
    if (digit > 9) return ParseUncommonNumber(text, number);
    whole = whole * 10 + digit;
  }
  number = text.empty() ? kMissing : static_cast<double>(whole);
  return true;
}

// Most such columns are small counts, and a logarithm costs as much as the rest of a field.
float SignedLog1p(double number) {
  static const auto small = [] {
    std::array<float, 4096> table{};
    for (size_t i = 0; i < table.size(); ++i) table[i] = std::log1p(static_cast<float>(i));
    return table;
  }();
  if (number >= 0 && number < small.size()) {
    if (const auto whole = static_cast<int>(number); whole == number) return small[whole];
  }
  const auto value = static_cast<float>(number);
  return std::copysign(std::log1p(std::abs(value)), value);
}

bool ParseBinaryLabel(std::string_view text, double& label) {
  static constexpr std::array kTrueWords = {"true", "yes"};
  static constexpr std::array kFalseWords = {"false", "no"};
  if (ParseNumber(text, label) && (label == 1 || label == 0 || label == -1)) {
    label = std::max(label, 0.0);
    return true;
  }
  label = IsAnyOf(text, kTrueWords) ? 1 : 0;
  return label == 1 || IsAnyOf(text, kFalseWords);
}

}  // namespace

Key KeyOf(std::string_view column, std::string_view value) {
  return HashBytes(value, HashBytes(column));
}

absl::StatusOr<Decoder> Decoder::Create(const pb::JobSpec& spec, const std::string& path,
                                        const pb::Dialect& dialect, Labels labels) {
  const auto find = [&](const std::string& column) -> absl::StatusOr<int> {
    const absl::StatusOr<int> field = FindColumn(dialect, column);
    return field.ok() ? field : Within(path, field.status());
  };
  const pb::LabelSpec& label = spec.data().label();
  Decoder decoder;
  decoder.columns_.assign(dialect.columns().begin(), dialect.columns().end());
  decoder.binary_ = spec.model().task() == pb::ModelSpec::binary;
  decoder.positive_.assign(label.positive().begin(), label.positive().end());
  if (labels == Labels::kNeeded) {
    SHOAL_ASSIGN_OR_RETURN(decoder.label_field_, find(label.columns(0)));
  }
  const Features features(spec.data());
  for (const Features::Numeric& numeric : features.numerics) {
    SHOAL_ASSIGN_OR_RETURN(const int field, find(numeric.column));
    decoder.numerics_.push_back({field, numeric.transform});
  }
  for (const std::string& column : features.categoricals) {
    SHOAL_ASSIGN_OR_RETURN(const int field, find(column));
    decoder.categoricals_.push_back({field, HashBytes(column)});
  }
  return decoder;
}

absl::Status Decoder::Decode(const DelimitedScanner& record, const pb::Statistics& statistics,
                             Records& out, size_t position) const {
  double number = 0;
  SHOAL_RETURN_IF_ERROR(CheckWidthAndReadLabel(record, number));
  out.label(position) = static_cast<float>(number);

  const std::span<const std::string_view> fields = record.fields();
  const std::span<float> numerics = out.numerics(position);
  for (int i = 0; i < std::ssize(numerics_); ++i) {
    const auto [field, transform] = numerics_[i];
    if (!ParseNumber(fields[field], number)) return BadValue(record, field, kNotANumber);
    if (std::isnan(number)) {
      numerics[i] = 0;
    } else if (transform == pb::FeatureSpec::log1p) {
      numerics[i] = SignedLog1p(number);
    } else if (transform == pb::FeatureSpec::standardize) {
      numerics[i] = static_cast<float>((number - statistics.means(i)) / statistics.deviations(i));
    } else {
      numerics[i] = static_cast<float>(number);
    }
  }
  std::ranges::transform(
      categoricals_, out.keys(position).begin(),
      [&](const Categorical& feature) { return HashBytes(fields[feature.field], feature.seed); });
  return absl::OkStatus();
}

absl::Status Decoder::DecodeRaw(const DelimitedScanner& record, double& label,
                                std::span<double> numbers) const {
  SHOAL_RETURN_IF_ERROR(CheckWidthAndReadLabel(record, label));
  for (size_t i = 0; i < numerics_.size(); ++i) {
    const int field = numerics_[i].field;
    if (!ParseNumber(record.fields()[field], numbers[i])) {
      return BadValue(record, field, kNotANumber);
    }
  }
  return absl::OkStatus();
}

absl::Status Decoder::CheckWidthAndReadLabel(const DelimitedScanner& record, double& label) const {
  const std::span<const std::string_view> fields = record.fields();
  if (fields.size() > columns_.size()) {
    return Invalid(
        "%s, column %d: %s is one field too many, since the file has %s; quote a field "
        "that holds the separator",
        record.Place(), columns_.size() + 1, Quoted(fields[columns_.size()]),
        Counted(std::ssize(columns_), "column"));
  }
  if (fields.size() < columns_.size()) {
    return Invalid(
        "%s, column %s: missing, because the record ends after %s with %d of its %d "
        "fields; complete or remove it",
        record.Place(), Quoted(columns_[fields.size()]), Quoted(fields.back()), fields.size(),
        columns_.size());
  }
  label = 0;
  if (label_field_ < 0) return absl::OkStatus();
  const std::string_view text = fields[label_field_];
  if (text.empty())
    return BadValue(record, label_field_, "is an empty label; fill it in or remove the record");
  if (!binary_) {
    if (ParseNumber(text, label) && !std::isnan(label)) return absl::OkStatus();
    return BadValue(record, label_field_,
                    "is not a finite number, which a regression's label must be");
  }
  if (!positive_.empty()) {
    label = IsAnyOf(text, positive_) ? 1 : 0;
  } else if (!ParseBinaryLabel(text, label)) {
    return BadValue(record, label_field_,
                    "is not a label (1, true, yes, 0, -1, false or no); list the values that mean "
                    "1 in spec.data.label.positive, or set spec.model.task to regression");
  }
  return absl::OkStatus();
}

absl::Status Decoder::BadValue(const DelimitedScanner& record, int field,
                               const char* complaint) const {
  return Invalid("%s, column %s: %s %s", record.Place(), Quoted(columns_[field]),
                 Quoted(record.fields()[field]), complaint);
}

}  // namespace shoal
