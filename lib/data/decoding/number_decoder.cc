#include "lib/data/decoding/number_decoder.h"

#include "absl/strings/str_format.h"
#include "lib/base/text.h"
#include "lib/data/values/spark_vector.h"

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
  if (value.type() == Value::Type::kMap) {
    const auto numbers = ReadSparkVector(value, cells.values(), out.size());
    if (!numbers || numbers->size() != out.size())
      return cells.Refuse(cell, value,
                          absl::StrFormat("is not a Spark vector of size %d", out.size()));
    std::ranges::copy(*numbers, out.begin());
    return;
  }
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

double NumberDecoder::ReadAge(Cells& cells, size_t record, const Source& source) {
  const std::optional<UnixMicros> then = ReadTime(cells, {source.column, record}, source.missing);
  const std::optional<UnixMicros> now =
      source.as_of < 0 ? 0 : ReadTime(cells, {source.as_of, record}, source.missing);
  if (!then || !now) return kMissing;
  return Settled((static_cast<double>(*now) - static_cast<double>(*then)) / kMicrosPerDay);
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
