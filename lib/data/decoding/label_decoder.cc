#include "lib/data/decoding/label_decoder.h"

#include <functional>
#include <utility>

#include <limits>
#include "absl/strings/str_format.h"
#include "lib/base/encoding.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

// Signs such as + - < > are left, since they tell A+ from A, and >50K from <=50K.
std::string_view WithoutStrayPunctuation(std::string_view text) {
  constexpr std::string_view kQuotes = " \"'`";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kQuotes)));
  return text.substr(0, text.find_last_not_of(" \"'`.,;:!") + 1);
}

}  // namespace

LabelDecoder::LabelDecoder(const Features& features, Labels labels, ColumnLookup& find)
    : has_heads_(features.has_heads()),
      skips_missing_(features.data().label().skip_missing()),
      is_sparse_(features.is_sparse()) {
  if (labels == Labels::kIgnored) return;
  const pb::DataSpec& data = features.data();
  ValueReader values(features.rules());
  for (const Features::Label& label : features.label_columns()) {
    Source& source =
        sources_.emplace_back(Source{&label, is_sparse_ ? kSparseLabel : find(label.column)});
    for (const std::string& name : label.classes)
      source.class_keys.insert(KeyOfClass(name, features.rules()));
    for (const std::string& text : label.positive)
      source.positive.emplace_back(values.Id(Value::Text(text)));
    has_classes_ = has_classes_ || label.task == pb::ModelSpec::multiclass;
  }
  if (is_sparse_) {
    weight_ = kSparseWeight;
    return;
  }
  weight_is_optional_ = features.IsOptional(data.weight_column(), labels);
  if (!weight_is_optional_ || find.Has(data.weight_column())) weight_ = find(data.weight_column());
}

void LabelDecoder::Decode(Cells& cells) {
  RawBatch& raw = cells.raw();
  raw.weights.assign(cells.size(), 1);
  raw.labels.assign(cells.size() * raw.widths.labels, 0);
  raw.class_keys.assign(has_classes_ ? raw.labels.size() : 0, 0);
  for (size_t record = 0; record < cells.size() && weight_ >= 0; ++record)
    ReadWeight(cells, record);
  for (size_t k = 0; k < sources_.size(); ++k) ReadColumn(cells, k);
  for (size_t record = 0; record < cells.size() && has_heads_ && !sources_.empty(); ++record)
    CheckHeads(cells, record);
}

void LabelDecoder::ReadColumn(Cells& cells, size_t label) const {
  const Source& source = sources_[label];
  const pb::ModelSpec::Task task = source.label->task;
  for (CellIndex cell{source.column, 0}; cell.record < cells.size(); ++cell.record) {
    const Value value = cells.One(cell);
    const size_t at = cell.record * sources_.size() + label;
    float& number = cells.raw().labels[at];
    if (!IsPresent(cells, cell, value, source)) {
      number = std::numeric_limits<float>::quiet_NaN();
    } else if (task == pb::ModelSpec::multiclass) {
      cells.raw().class_keys[at] = ReadClass(cells, cell, value, source);
    } else if (task == pb::ModelSpec::regression) {
      number = ReadNumber(cells, cell, value);
    } else {
      number = source.positive.empty() ? ReadChance(cells, cell, value, source)
                                       : ReadPositive(cells, cell, value, source);
    }
  }
}

void LabelDecoder::CheckHeads(Cells& cells, size_t record) const {
  RawBatch& raw = cells.raw();
  const auto labels = std::span(raw.labels).subspan(record * sources_.size(), sources_.size());
  for (size_t k = 0; k < labels.size(); ++k) {
    for (int given = sources_[k].label->given; given >= 0; given = sources_[given].label->given) {
      if (!(labels[k] > labels[given])) continue;
      const CellIndex cell{sources_[k].column, record};
      cells.Refuse(
          cell, cells.One(cell),
          absl::StrFormat("is positive where %s is not, which %s.given rules out; correct "
                          "the record, or remove given",
                          Quoted(sources_[given].label->column), sources_[k].label->field));
    }
  }
  if (raw.is_good(record) && std::ranges::all_of(labels, [](float one) { return std::isnan(one); }))
    raw.states[record] = RawBatch::State::kUnlabelled;
}

void LabelDecoder::ReadWeight(Cells& cells, size_t record) {
  const CellIndex cell{weight_, record};
  const int64_t line = cells.reader().batch().positions[record].line;
  if (weight_is_optional_ && !cells.reader().HasHad(weight_, line)) {
    went_without_weights_ = true;
    return;
  }
  const Value value = cells.One(cell);
  if (std::exchange(went_without_weights_, false))
    cells.Refuse(cell, value, "is the file's first weight; give one to every record or to none");
  double weight = 1;
  if (!(is_sparse_ && value.is_empty()) && !cells.ReadWeight(cell, value, weight)) return;
  if (weight < 0) cells.Refuse(cell, value, "is negative, which a record's weight may not be");
  cells.raw().weights[record] = static_cast<float>(weight);
}

bool LabelDecoder::IsPresent(Cells& cells, CellIndex cell, const Value& label,
                             const Source& source) const {
  if (!cells.values().IsMissingLabel(label)) return true;
  const std::string_view id = cells.values().Id(label);
  // One that the manifest names, such as NA for North America, is no missing mark.
  if (!id.empty() && (std::ranges::count(source.positive, id) > 0 ||
                      std::ranges::count(source.label->classes, id) > 0))
    return true;
  if (has_heads_) return false;
  if (!skips_missing_) {
    cells.Refuse(cell, label,
                 std::string(id.empty() ? "is an empty label" : "marks a missing label") +
                     "; fill it in, remove the record, or set spec.data.label.skipMissing");
  } else if (cells.raw().is_good(cell.record)) {
    cells.raw().states[cell.record] = RawBatch::State::kUnlabelled;
  }
  return false;
}

Key LabelDecoder::ReadClass(Cells& cells, CellIndex cell, const Value& label,
                            const Source& source) {
  RefuseIfHeader(cells, cell);
  const Key key = HashBytes(cells.values().Id(label));
  if (source.class_keys.empty() || source.class_keys.contains(key)) return key;
  cells.Refuse(
      cell, label,
      "is not one of the model's classes; " + Suggestion(TextOf(label), source.label->classes));
  return key;
}

float LabelDecoder::ReadNumber(Cells& cells, CellIndex cell, const Value& label) {
  double number = 0;
  if (cells.values().Number(label, number) && !std::isnan(number))
    return static_cast<float>(number);
  cells.RefuseAsNumber(cell, label, ", which a regression's label must be");
  return 0;
}

float LabelDecoder::ReadChance(Cells& cells, CellIndex cell, const Value& label,
                               const Source& source) const {
  if (const std::optional<bool> yes = cells.values().YesOrNo(label))
    return static_cast<float>(*yes);
  if (double chance = 0; cells.values().Number(label, chance) && 0 < chance && chance < 1)
    return static_cast<float>(chance);
  cells.Refuse(
      cell, label,
      absl::StrFormat(
          "is not a label (1, true, yes, 0, -1, false, no, or a chance between 0 and 1); list "
          "the values that mean 1 in %s.positive, or set %s.task to "
          "regression or multiclass",
          source.label->field, has_heads_ ? source.label->field : "spec.model"));
  return 0;
}

float LabelDecoder::ReadPositive(Cells& cells, CellIndex cell, const Value& label,
                                 const Source& source) {
  const std::string_view id = cells.values().Id(label);
  if (std::ranges::any_of(source.positive, std::bind_front(EqualsInAnyCase, id))) return 1;
  for (const std::string& positive : source.positive) {
    const std::string_view core = WithoutStrayPunctuation(positive);
    if (cells.values().rules() == ValueRules::kFirst || core.empty() ||
        !EqualsInAnyCase(WithoutStrayPunctuation(id), core))
      continue;
    cells.Refuse(cell, label,
                 "differs from the positive label " + Quoted(positive) +
                     " only by punctuation; correct it, or add it to " + source.label->field +
                     ".positive");
  }
  RefuseIfHeader(cells, cell);
  return 0;
}

void LabelDecoder::RefuseIfHeader(Cells& cells, CellIndex cell) {
  const auto has_its_name = [&](int column) {
    const Value& value = cells.at({column, cell.record});
    return value.is_text() && EqualsInAnyCase(value.text(), cells.name(column));
  };
  if (!has_its_name(cell.column)) return;
  for (int column = 0; column < cells.reader().dialect().columns_size(); ++column) {
    if (!cells.column(column).is_constant() && !has_its_name(column)) return;
  }
  cells.Refuse(cell.record, "repeats the header; remove the line");
}

}  // namespace shoal
