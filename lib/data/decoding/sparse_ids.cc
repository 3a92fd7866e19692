#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"
#include "lib/data/decoding/id_decoder.h"

namespace shoal {
namespace {

// libffm's. Each has an input of its own in an MLP.
constexpr uint64_t kMostFields = 10'000;

bool ReadWhole(const Value& value, uint64_t& number) {
  if (value.type() == Value::Type::kInteger) {
    number = value.integer();
    return value.integer() >= 0;
  }
  if (!value.is_text()) return absl::SimpleAtoi(TextOf(value), &number);
  return absl::SimpleAtoi({value.text().data(), value.text().size()}, &number);
}

using ItemsByField = std::vector<std::pair<uint32_t, size_t>>;

void SortByField(Cells& cells, size_t record, ItemsByField& by_field) {
  by_field.clear();
  const CellIndex cell{kSparseFields, record};
  if (cells.at(cell).items().size() > kLongestList)
    return cells.Refuse(record, "has more than " + WithCommas(kLongestList) + " values");
  for (const Value& value : cells.at(cell).items()) {
    uint64_t field = 0;
    if (!ReadWhole(value, field) || field >= kMostFields)
      return cells.Refuse(cell, value, "is not a whole number below " + WithCommas(kMostFields));
    by_field.emplace_back(field, by_field.size());
  }
  if (!std::ranges::is_sorted(by_field)) std::ranges::sort(by_field);
}

void AddSparseRecord(Cells& cells, size_t record, const ItemsByField& by_field,
                     const IdObserver& observer) {
  RawBatch& raw = cells.raw();
  const RawBatch::Start start = raw.starts.back();
  const std::span<const Value> indices = cells.at({kSparseIndices, record}).items();
  const std::span<const Value> values = cells.at({kSparseValues, record}).items();
  uint64_t seed = 0;  // Of the last field's table, as in KeyOf().
  for (const auto& [field, item] : by_field) {
    uint64_t index = 0;
    if (!ReadWhole(indices[item], index))
      return cells.Refuse({kSparseIndices, record}, indices[item], "is not a whole number");
    double value = 0;
    if (values[item].is_empty() || !cells.values().Number(values[item], value))
      return cells.RefuseAsNumber({kSparseValues, record}, values[item], "");
    if (value == 0 || std::isnan(value)) continue;
    if (raw.ends.size() <= start.end + field) {
      raw.ends.resize(start.end + field + 1, raw.keys.size() - start.key);
      seed = HashBytes(std::to_string(field));
    }
    const absl::AlphaNum digits(index);
    raw.keys.push_back(HashBytes({digits.data(), digits.size()}, seed));
    if (observer) observer(raw.keys.back(), std::to_string(field), {digits.data(), digits.size()});
    raw.key_weights.push_back(static_cast<float>(value));
    ++raw.ends.back();
  }
}

}  // namespace

void DecodeSparseIds(Cells& cells, const IdObserver& observer) {
  RawBatch& raw = cells.raw();
  raw.keys.clear();
  raw.starts.push_back({0, 0});
  ItemsByField by_field;
  for (size_t record = 0; record < cells.size(); ++record) {
    if (raw.is_good(record)) SortByField(cells, record, by_field);
    if (raw.is_good(record)) AddSparseRecord(cells, record, by_field, observer);
    raw.starts.push_back(
        {static_cast<uint32_t>(raw.keys.size()), static_cast<uint32_t>(raw.ends.size())});
  }
}

}  // namespace shoal
