#include "lib/data/decoding/label_decoder.h"

#include <functional>
#include <utility>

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

LabelDecoder::LabelDecoder(const Features& features, const pb::ModelSpec& model, Labels labels,
                           ColumnLookup& find)
    : task_(model.task()),
      skips_missing_(features.data().label().skip_missing()),
      is_sparse_(features.is_sparse()),
      classes_(model.classes().begin(), model.classes().end()) {
  if (labels == Labels::kIgnored) return;
  const pb::DataSpec& data = features.data();
  ValueReader values(features.rules());
  for (const std::string& name : classes_) class_keys_.insert(KeyOfClass(name, features.rules()));
  for (const std::string& label : data.label().positive())
    positive_.emplace_back(values.Id(Value::Text(label)));
  if (is_sparse_) {
    columns_ = {kSparseLabel};
    weight_ = kSparseWeight;
    return;
  }
  for (const std::string& column : data.label().columns()) columns_.push_back(find(column));
  weight_is_optional_ = features.IsOptional(data.weight_column(), labels);
  if (!weight_is_optional_ || find.Has(data.weight_column())) weight_ = find(data.weight_column());
}

void LabelDecoder::Decode(Cells& cells) {
  RawBatch& raw = cells.raw();
  raw.weights.assign(cells.size(), 1);
  raw.labels.assign(cells.size() * raw.widths.labels, 0);
  raw.class_keys.assign(task_ == pb::ModelSpec::multiclass && !columns_.empty() ? cells.size() : 0,
                        0);
  for (size_t record = 0; record < cells.size() && weight_ >= 0; ++record)
    ReadWeight(cells, record);
  for (size_t k = 0; k < columns_.size(); ++k) {
    for (CellIndex cell{columns_[k], 0}; cell.record < cells.size(); ++cell.record) {
      const Value label = cells.One(cell);
      if (!IsPresent(cells, cell, label)) continue;
      float& number = raw.labels[cell.record * columns_.size() + k];
      if (task_ == pb::ModelSpec::multiclass) {
        ReadClass(cells, cell, label);
      } else if (task_ == pb::ModelSpec::regression) {
        number = ReadNumber(cells, cell, label);
      } else {
        number =
            positive_.empty() ? ReadChance(cells, cell, label) : ReadPositive(cells, cell, label);
      }
    }
  }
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

bool LabelDecoder::IsPresent(Cells& cells, CellIndex cell, const Value& label) const {
  if (!cells.values().IsMissingLabel(label)) return true;
  const std::string_view id = cells.values().Id(label);
  // One that the manifest names, such as NA for North America, is no missing mark.
  if (!id.empty() &&
      (std::ranges::count(positive_, id) > 0 || std::ranges::count(classes_, id) > 0))
    return true;
  if (!skips_missing_) {
    cells.Refuse(cell, label,
                 std::string(id.empty() ? "is an empty label" : "marks a missing label") +
                     "; fill it in, remove the record, or set spec.data.label.skipMissing");
  } else if (cells.raw().is_good(cell.record)) {
    cells.raw().states[cell.record] = RawBatch::State::kUnlabelled;
  }
  return false;
}

void LabelDecoder::ReadClass(Cells& cells, CellIndex cell, const Value& label) const {
  RefuseIfHeader(cells, cell);
  const Key key = cells.raw().class_keys[cell.record] = HashBytes(cells.values().Id(label));
  if (classes_.empty() || class_keys_.contains(key)) return;
  cells.Refuse(cell, label,
               "is not one of the model's classes; " + Suggestion(TextOf(label), classes_));
}

float LabelDecoder::ReadNumber(Cells& cells, CellIndex cell, const Value& label) const {
  double number = 0;
  if (cells.values().Number(label, number) && !std::isnan(number))
    return static_cast<float>(number);
  cells.RefuseAsNumber(cell, label, ", which a regression's label must be");
  return 0;
}

float LabelDecoder::ReadChance(Cells& cells, CellIndex cell, const Value& label) const {
  if (const std::optional<bool> yes = cells.values().YesOrNo(label)) return *yes ? 1 : 0;
  if (double chance = 0; cells.values().Number(label, chance) && 0 < chance && chance < 1)
    return static_cast<float>(chance);
  cells.Refuse(cell, label,
               "is not a label (1, true, yes, 0, -1, false, no, or a chance between 0 and 1); list "
               "the values that mean 1 in spec.data.label.positive, or set spec.model.task to "
               "regression or multiclass");
  return 0;
}

float LabelDecoder::ReadPositive(Cells& cells, CellIndex cell, const Value& label) const {
  const std::string_view id = cells.values().Id(label);
  if (IsPositive(id)) return 1;
  for (const std::string& positive : positive_) {
    const std::string_view core = WithoutStrayPunctuation(positive);
    if (cells.values().rules() == ValueRules::kFirst || core.empty() ||
        !EqualsInAnyCase(WithoutStrayPunctuation(id), core))
      continue;
    cells.Refuse(cell, label,
                 "differs from the positive label " + Quoted(positive) +
                     " only by punctuation; correct it, or add it to spec.data.label.positive");
  }
  RefuseIfHeader(cells, cell);
  return 0;
}

bool LabelDecoder::IsPositive(std::string_view id) const {
  return std::ranges::any_of(positive_, std::bind_front(EqualsInAnyCase, id));
}

void LabelDecoder::RefuseIfHeader(Cells& cells, CellIndex cell) const {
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
