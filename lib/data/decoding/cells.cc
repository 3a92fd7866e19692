#include "lib/data/decoding/cells.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "lib/base/encoding.h"
#include "lib/base/text.h"
#include "lib/data/values/printed_lists.h"

namespace shoal {

Value Cells::OneOfList(CellIndex cell) {
  const Value& list = at(cell);
  if (list.type() != Value::Type::kList) {
    RefuseShape(cell);
  } else if (list.items().size() > 1) {
    Refuse(cell,
           absl::StrFormat("is a list of %d values, where one is needed", list.items().size()));
  } else if (list.items().size() == 1) {
    return list.items()[0];
  }
  return {};
}

Value Cells::Unprinted(CellIndex cell) {
  const Value& value = at(cell);
  if (!value.is_text() || values_.rules() == ValueRules::kFirst) return value;
  return ParsePrintedList(value.text(), arena_).value_or(value);
}

std::span<const Value> Cells::Many(CellIndex cell, const std::string& separator) {
  const Value& value = at(cell);
  if (const Value list = Unprinted(cell); list.type() == Value::Type::kList) return list.items();
  if (!value.is_single()) {
    RefuseShape(cell);
    return {};
  }
  if (separator.empty()) return {&value, 1};
  const std::string_view text = value.is_text() ? value.text() : arena_.Keep(TextOf(value));
  const auto pieces = absl::StrSplit(absl::string_view(text.data(), text.size()), separator,
                                     absl::SkipWhitespace());
  const std::span<Value> items = arena_.NewItems(std::distance(pieces.begin(), pieces.end()));
  std::transform(pieces.begin(), pieces.end(), items.begin(), [&](absl::string_view piece) {
    return (value.is_text() ? Value::Text : Value::Numeral)({piece.data(), piece.size()});
  });
  return items;
}

std::span<const Value> Cells::Pairs(CellIndex cell, const std::string& separator) {
  const Value value = Unprinted(cell);
  if (value.type() == Value::Type::kMap) return value.items();
  if (value.is_empty()) return {};
  const std::span<const Value> pieces = Many(cell, separator);
  const std::span<Value> pairs = arena_.NewItems(2 * pieces.size());
  for (size_t i = 0; i < pieces.size(); ++i) {
    const size_t colon = pieces[i].is_text() ? pieces[i].text().rfind(':') : std::string::npos;
    if (colon == std::string::npos) {
      Refuse(cell, pieces[i], R"(is neither a map, such as {"a": 0.5}, nor a pair like a:0.5)");
      return {};
    }
    pairs[2 * i] = Value::Text(pieces[i].text().substr(0, colon));
    pairs[2 * i + 1] = Value::Text(pieces[i].text().substr(colon + 1));
  }
  return pairs;
}

bool Cells::ReadWeight(CellIndex cell, const Value& value, double& weight) {
  if (values_.Number(value, weight) && !std::isnan(weight)) return true;
  RefuseAsNumber(cell, value, ", which a weight must be");
  return false;
}

void Cells::RefuseShape(CellIndex cell) {
  Refuse(cell, at(cell).type() == Value::Type::kMap
                   ? "is an object or a map; name one of its fields, as in a.b, or make the "
                     "feature's type map"
                   : "is a list of lists or of objects, and must hold ids or numbers");
}

void Cells::Note(size_t record, const std::string& after_place) {
  if (!raw_.is_good(record)) return;
  raw_.states[record] = RawBatch::State::kBad;
  raw_.flaws[record] = reader_.Place(record) + after_place;
}

void Cells::Refuse(size_t record, const std::string& complaint) { Note(record, ": " + complaint); }

void Cells::Refuse(CellIndex cell, const std::string& complaint) {
  Note(cell.record, absl::StrCat(", column ", Quoted(name(cell.column)), ": ", complaint));
}

void Cells::Refuse(CellIndex cell, const Value& value, const std::string& complaint) {
  if (raw_.is_good(cell.record)) Refuse(cell, absl::StrCat(Quoted(TextOf(value)), " ", complaint));
}

void Cells::RefuseAsNumber(CellIndex cell, const Value& value, const char* otherwise) {
  const DecimalMark mark = values_.mark();
  const std::optional<DecimalMark> own =
      value.is_text() ? DecimalMarkOf(value.text()) : std::nullopt;
  if (own == pb::Dialect::UNSURE && mark == pb::Dialect::UNSURE) {
    Refuse(cell, value,
           "could have a fraction or thousands; set spec.data.decimalMark to point or comma");
  } else if (own && own != pb::Dialect::UNSURE && own != mark && mark != pb::Dialect::UNSURE) {
    const bool comma = mark == pb::Dialect::COMMA;
    Refuse(cell, value,
           absl::StrFormat("has a decimal %s, but the file is read with a decimal %s; correct it, "
                           "or set spec.data.decimalMark",
                           comma ? "point" : "comma", comma ? "comma" : "point"));
  } else {
    Refuse(cell, value, std::string("is not a finite number") + otherwise);
  }
}

MissingMarks::MissingMarks(const pb::FeatureSpec& feature, ValueRules rules) {
  ValueReader values(rules);
  for (const std::string& mark : feature.missing()) ids_.emplace(values.Id(Value::Text(mark)));
}

}  // namespace shoal
