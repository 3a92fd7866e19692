#include "lib/data/decoding/number_decoder.h"

#include "absl/strings/str_format.h"
#include "lib/base/text.h"

namespace shoal {

NumberDecoder::NumberDecoder(const Features& features, ColumnLookup& find) {
  for (size_t i = 0; i < features.numerics().size(); ++i) {
    const auto& [column, spec, element] = features.numerics()[i];
    if (element == 0)
      sources_.push_back({spec, i, find(column), find(spec->as_of()), {*spec, features.rules()}});
  }
}

void NumberDecoder::Decode(Cells& cells) const {
  RawBatch& raw = cells.raw();
  raw.numbers.resize(cells.size() * raw.widths.numbers);
  for (const Source& source : sources_) {
    if (source.spec->type() == pb::FeatureSpec::numeric) {
      ReadNumbers(cells, source);
      continue;
    }
    for (size_t record = 0; record < cells.size(); ++record) {
      double* const out = &raw.numbers[record * raw.widths.numbers + source.first];
      if (source.spec->type() == pb::FeatureSpec::time) {
        *out = ReadAge(cells, record, source);
      } else {
        ReadVector(cells, {source.column, record}, source, {out, out + source.spec->size()});
      }
    }
  }
}

void NumberDecoder::ReadNumbers(Cells& cells, const Source& source) {
  const Column column = cells.column(source.column);
  const ValueReader& values = cells.values();
  const size_t width = cells.raw().widths.numbers;
  const bool has_marks = !source.missing.empty();
  double* const out = &cells.raw().numbers[source.first];
  for (size_t record = 0, size = cells.size(); record < size; ++record) {
    if (!has_marks && values.Number(column[record], out[record * width])) continue;
    const CellIndex cell{source.column, record};
    out[record * width] = ReadNumber(cells, cell, cells.One(cell), source);
  }
}

double NumberDecoder::ReadNumber(Cells& cells, CellIndex cell, const Value& value,
                                 const Source& source) {
  double number = 0;
  if (cells.values().Number(source.missing.Apply(value, cells.values()), number)) return number;
  cells.RefuseAsNumber(cell, value,
                       "; correct it, leave it empty, list it in the feature's missing, or make "
                       "the feature categorical");
  return kMissing;
}

void NumberDecoder::ReadVector(Cells& cells, CellIndex cell, const Source& source,
                               std::span<double> out) {
  std::ranges::fill(out, kMissing);
  const Value value = cells.Unprinted(cell);
  if (value.type() == Value::Type::kMap) return ReadSparkVector(cells, cell, value, source, out);
  if (double number = 0;
      value.is_single() &&
      cells.values().Number(source.missing.Apply(value, cells.values()), number) &&
      std::isnan(number))
    return;
  const std::span<const Value> items = value.type() == Value::Type::kList
                                           ? value.items()
                                           : cells.Many(cell, source.spec->separator());
  if (items.size() != out.size() && !items.empty()) {
    return cells.Refuse(cell, value,
                        absl::StrFormat("has %s, but the vector's size is %d",
                                        Counted(std::ssize(items), "value"), out.size()));
  }
  for (size_t i = 0; i < items.size(); ++i) out[i] = ReadNumber(cells, cell, items[i], source);
}

// A dense one has the list `values`. A sparse one has `size` and `indices` too.
void NumberDecoder::ReadSparkVector(Cells& cells, CellIndex cell, const Value& fields,
                                    const Source& source, std::span<double> out) {
  std::map<std::string, std::vector<double>> lists;
  for (size_t i = 0; i < fields.items().size(); i += 2) {
    const std::string name = TextOf(fields.items()[i]);
    const Value& item = fields.items()[i + 1];
    double number = 0;
    if (name == "values") {
      lists[name].push_back(ReadNumber(cells, cell, item, source));
    } else if (cells.values().Number(item, number) && !std::isnan(number)) {
      lists[name].push_back(number);
    }
  }
  const auto& [values, indices, size] = std::tie(lists["values"], lists["indices"], lists["size"]);
  const auto wanted = static_cast<double>(out.size());
  const auto is_inside = [&](double index) { return 0 <= index && index < wanted; };
  if (size.empty() && indices.empty() && values.size() == out.size()) {
    std::ranges::copy(values, out.begin());
  } else if (size == std::vector{wanted} && indices.size() == values.size() &&
             std::ranges::all_of(indices, is_inside)) {
    std::ranges::fill(out, 0);
    for (size_t i = 0; i < indices.size(); ++i) out[static_cast<size_t>(indices[i])] = values[i];
  } else {
    cells.Refuse(cell, fields, absl::StrFormat("is not a Spark vector of size %d", out.size()));
  }
}

double NumberDecoder::ReadAge(Cells& cells, size_t record, const Source& source) {
  const std::optional<UnixMicros> then = ReadTime(cells, {source.column, record}, source.missing);
  const std::optional<UnixMicros> now =
      source.as_of < 0 ? 0 : ReadTime(cells, {source.as_of, record}, source.missing);
  if (!then || !now) return kMissing;
  return (static_cast<double>(*now) - static_cast<double>(*then)) / kMicrosPerDay;
}

std::optional<UnixMicros> ReadTime(Cells& cells, CellIndex cell, const MissingMarks& missing) {
  const Value value = missing.Apply(cells.One(cell), cells.values());
  if (const std::optional<UnixMicros> time = cells.values().Time(value)) return time;
  double number = 0;
  const bool is_missing = (cells.values().Number(value, number) && std::isnan(number)) ||
                          (value.is_text() && value.text() == "NaT");
  if (!is_missing) {
    cells.Refuse(cell, value,
                 "is not a time like 2024-03-01 or 2024-03-01T09:30:00Z, nor a Unix time; correct "
                 "it, leave it empty, or list it in the feature's missing");
  }
  return std::nullopt;
}

}  // namespace shoal
