#include "lib/data/statistics/column_sample.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "lib/base/hash.h"
#include "lib/data/formats/column_batch.h"
#include "lib/data/values/printed_lists.h"
#include "lib/data/values/spark_vector.h"

namespace shoal {

void ColumnSample::Add(const Value& cell, ValueReader& values, size_t record) {
  ValueArena arena;
  const Value value = cell.is_text() ? ParsePrintedList(cell.text(), arena).value_or(cell) : cell;
  if (value.is_single()) {
    AddSingle(value, values, record);
  } else if (value.type() == Value::Type::kMap) {
    AddMap(value, values, record);
  } else if (value.type() == Value::Type::kNested) {
    is_nested = true;
  } else if (value.items().size() > 1 || (cell.is_text() && !value.items().empty())) {
    AddList(value.items(), values, record);
  } else {
    AddSingle(value.items().empty() ? Value() : value.items()[0], values, record);
  }
}

void ColumnSample::AddSingle(const Value& value, ValueReader& values, size_t record) {
  Resize(record);
  const std::string_view id = values.Id(value);
  ids.push_back(HashBytes(id));
  if (values.Number(value, numbers.emplace_back())) {
    const bool is_time = ParseTime(id).has_value();
    times += is_time ? 1 : 0;
    padded = padded || (!is_time && id.size() > 1 && id[0] == '0' && absl::ascii_isdigit(id[1]));
    return;
  }
  numbers.back() = kMissing;
  if (texts++ == 0) first_text = id;
  if (odd_texts.size() <= kMostOddTexts) odd_texts.emplace(id);
  if (value.is_text() && DecimalMarkOf(value.text()) == pb::Dialect::UNSURE) doubtful = id;
  if (id.find('|') == std::string_view::npos) return;
  ++with_bars;
  for (const absl::string_view piece :
       absl::StrSplit(absl::string_view(id.data(), id.size()), '|', absl::SkipWhitespace()))
    items.push_back({static_cast<uint32_t>(record), 1, HashBytes({piece.data(), piece.size()})});
}

void ColumnSample::AddList(std::span<const Value> list, ValueReader& values, size_t record) {
  has_lists = true;
  if (list_sizes.size() < 2) list_sizes.insert(list.size());
  for (const Value& value : list) {
    double number = 0;
    const bool is_number = value.type() != Value::Type::kTime && values.Number(value, number);
    has_lists_of_texts = has_lists_of_texts || !is_number;
    has_lists_of_fractions = has_lists_of_fractions || std::abs(number - std::floor(number)) > 0;
    items.push_back({static_cast<uint32_t>(record), is_number ? static_cast<float>(number) : 0,
                     HashBytes(values.Id(value))});
  }
}

void ColumnSample::AddMap(const Value& map, ValueReader& values, size_t record) {
  if (const auto vector = ReadSparkVector(map, values, kLongestList)) {
    std::vector<Value> list;
    std::ranges::transform(*vector, std::back_inserter(list), Value::Double);
    has_lists_of_fractions = true;
    return AddList(list, values, record);
  }
  has_maps = true;
  for (size_t i = 0; i < map.items().size(); i += 2) {
    double weight = 0;
    const bool is_repeated_key = i > 0 && TextOf(map.items()[i]) == TextOf(map.items()[i - 2]);
    is_nested = is_nested || is_repeated_key || !values.Number(map.items()[i + 1], weight);
    if (is_nested || std::isnan(weight)) continue;
    items.push_back({static_cast<uint32_t>(record), static_cast<float>(weight),
                     HashBytes(values.Id(map.items()[i]))});
  }
}

void ColumnSample::Resize(size_t records) {
  ids.resize(records, HashBytes(""));
  numbers.resize(records, kMissing);
}

}  // namespace shoal
