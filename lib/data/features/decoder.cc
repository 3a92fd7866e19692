#include "lib/data/features/decoder.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "lib/base/encoding.h"
#include "lib/base/hash.h"
#include "lib/base/repeated.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

// libffm's. Each has an input of its own in an MLP.
constexpr uint32_t kMostFields = 10'000;

// Marks where each feature so far ends, now that not all of them have one key.
void SpellOutEnds(pb::RawRecord& record) {
  while (record.key_weights_size() < record.keys_size()) {
    record.add_key_weights(1);
    record.add_ends(record.key_weights_size());
  }
}

// The end of the list. Here an empty cell is no id, since a history may well be empty.
std::span<const std::string_view> AsSequence(std::span<const std::string_view> ids,
                                             size_t longest) {
  if (ids.size() == 1 && ids.front().empty()) return {};
  return ids.last(std::min(ids.size(), longest));
}

float ShareOfEach(const pb::FeatureSpec& feature, size_t count) {
  const auto combiner = feature.has_max_length() ? pb::FeatureSpec::sum : feature.combiner();
  const auto size = static_cast<float>(std::max<size_t>(count, 1));
  return 1 / (combiner == pb::FeatureSpec::mean    ? size
              : combiner == pb::FeatureSpec::sqrtn ? std::sqrt(size)
                                                   : 1);
}

}  // namespace

absl::StatusOr<Decoder> Decoder::Create(const Features& features, const pb::ModelSpec& model,
                                        const std::string& path, const pb::Dialect& dialect,
                                        Labels labels) {
  const ColumnFinder finder(dialect);
  absl::Status missing;
  const auto find = [&](const std::string& column) {
    if (column.empty() || !missing.ok()) return -1;
    const absl::StatusOr<int> found = finder.Find(column);
    missing.Update(found.status());
    return found.value_or(-1);
  };
  const pb::DataSpec& data = features.data();
  Decoder decoder(features);
  decoder.names_.assign(dialect.columns().begin(), dialect.columns().end());
  decoder.mark_ = dialect.decimal_mark();
  decoder.task_ = model.task();
  decoder.classes_.assign(model.classes().begin(), model.classes().end());
  for (const std::string& name : model.classes()) decoder.class_keys_.insert(KeyOfClass(name));
  for (const std::string& label : data.label().positive()) {
    decoder.positive_.emplace_back(CanonicalId(label, pb::Dialect::POINT, decoder.id_));
  }
  if (labels != Labels::kIgnored) {
    if (features.is_sparse()) decoder.labels_.push_back(kSparseLabel);
    std::ranges::transform(data.label().columns(), std::back_inserter(decoder.labels_), find);
    decoder.weight_is_optional_ = features.IsOptional(data.weight_column(), labels);
    if (!decoder.weight_is_optional_ || finder.Has(data.weight_column()))
      decoder.weight_ = find(data.weight_column());
  }
  for (const Features::Numeric& numeric : features.numerics())
    decoder.numerics_.push_back(find(numeric.column));
  for (const Features::Ids& feature : features.ids()) {
    Ids& ids = decoder.ids_.emplace_back(Ids{.seed = HashBytes(feature.table),
                                             .weights = find(feature.spec->weight_column()),
                                             .spec = feature.spec});
    std::ranges::transform(feature.columns, std::back_inserter(ids.columns), find);
    ids.is_simple = ids.columns.size() == 1 && ids.weights < 0 && !feature.spec->has_separator() &&
                    !feature.spec->has_max_length();
    if (ids.is_simple)
      decoder.simple_ids_.push_back({ids.columns[0], ids.seed, HashBytes("", ids.seed)});
  }
  SHOAL_RETURN_IF_ERROR(Within(path, missing));
  return decoder;
}

absl::Status Decoder::Decode(const RowReader& rows, pb::RawRecord& record) {
  lacks_weights_ = weight_is_optional_ && weight_ >= 0 && !rows.HasHad(weight_);
  absl::Status status = DecodeRow(rows.row(), record);
  return status.ok() ? std::move(status) : Invalid("%s%s", rows.Place(), status.message());
}

std::string_view Decoder::LabelText(const Row& row) const {
  return OneValue(row, labels_[0]).value_or("");
}

absl::Status Decoder::DecodeRow(const Row& row, pb::RawRecord& record) {
  record.Clear();
  if (!row.flaw.empty()) return Invalid(": %s", std::string(row.flaw));
  if (!row.nested.empty())
    return Invalid(", column %s: is a list of lists or of objects, and must hold ids or numbers",
                   Quoted(names_[row.nested[0]]));
  if (row.fields.size() != names_.size()) SHOAL_RETURN_IF_ERROR(CheckWidth(row));
  SHOAL_RETURN_IF_ERROR(ReadLabels(row, record));
  if (features_->is_sparse()) return ReadSparse(row, record);

  const bool is_flat = row.plain && row.lists.empty();
  const std::string_view* const fields = row.fields.data();
  double* number = Extend(*record.mutable_numbers(), numerics_.size());
  for (const int column : numerics_) {
    if (!(is_flat && ParsePlainDigits(fields[column], *number)) &&
        (row.ListAt(column) || !ParseNumber(fields[column], mark_, *number)))
      SHOAL_RETURN_IF_ERROR(ReadNumber(row, column, *number));
    ++number;
  }
  if (is_flat && simple_ids_.size() == ids_.size()) {
    if (!skips_keys_) HashPlainIds(fields, Extend(*record.mutable_keys(), ids_.size()));
    return absl::OkStatus();
  }
  for (const Ids& feature : ids_) {
    if (!feature.is_simple || row.ListAt(feature.columns[0])) {
      SHOAL_RETURN_IF_ERROR(ReadIds(row, feature, record));
      continue;
    }
    if (skips_keys_) continue;
    const std::string_view id = fields[feature.columns[0]];
    record.add_keys(HashBytes(row.plain && IsSurelyCanonical(id) ? id : CanonicalId(id, mark_, id_),
                              feature.seed));
  }
  if (!record.ends().empty()) SpellOutEnds(record);
  return absl::OkStatus();
}

// Empty cells come at random, so rather than branch it hashes what follows one, and drops that.
[[gnu::flatten]] void Decoder::HashPlainIds(const std::string_view* fields, Key* keys) {
  for (const SimpleIds& feature : simple_ids_) {
    std::string_view id = fields[feature.column];
    if (!IsSurelyCanonical(id)) id = CanonicalId(id, mark_, id_);
    const uint64_t if_empty = -static_cast<uint64_t>(id.empty());
    const Key key = HashBytes({id.data(), id.size() | (if_empty & 8)}, feature.seed);
    *keys++ = (key & ~if_empty) | (feature.key_of_empty & if_empty);
  }
}

absl::Status Decoder::CheckWidth(const Row& row) const {
  const std::span<const std::string_view> fields = row.fields;
  if (fields.size() < names_.size()) {
    return Invalid(
        ", column %s: missing, because the record ends after %s with %d of its %d fields; complete "
        "or remove it",
        Quoted(names_[fields.size()]), Quoted(fields.back()), fields.size(), names_.size());
  }
  // Even an empty one may mean that the others have shifted.
  return Invalid(
      ", column %d: %s is one field too many, since the file has %s; quote a field that holds the "
      "separator",
      names_.size() + 1, Quoted(fields[names_.size()]), Counted(std::ssize(names_), "column"));
}

absl::Status Decoder::ReadLabels(const Row& row, pb::RawRecord& record) {
  double number = 1;
  if (lacks_weights_) {
    went_without_weights_ = true;
  } else if (weight_ >= 0) {
    SHOAL_ASSIGN_OR_RETURN(const std::string_view text, OneValue(row, weight_));
    if (std::exchange(went_without_weights_, false))
      return BadValue(weight_, text,
                      "is the file's first weight; give one to every record or to none");
    SHOAL_RETURN_IF_ERROR(ReadWeight(weight_, text, number));
    if (number < 0)
      return BadValue(weight_, text, "is negative, which a record's weight may not be");
  }
  record.set_weight(static_cast<float>(number));
  for (const int column : labels_) SHOAL_RETURN_IF_ERROR(ReadLabel(row, column, record));
  return absl::OkStatus();
}

absl::Status Decoder::ReadLabel(const Row& row, int column, pb::RawRecord& record) {
  SHOAL_ASSIGN_OR_RETURN(const std::string_view text, OneValue(row, column));
  if (text.empty() || (!row.plain && TrimmedText(text).empty()))
    return BadValue(column, text, "is an empty label; fill it in or remove the record");
  if (task_ == pb::ModelSpec::multiclass) return ReadClass(row, text, record);
  double number = 0;
  if (task_ == pb::ModelSpec::regression) {
    if (!ParseNumber(text, mark_, number) || std::isnan(number))
      return NotANumber(column, text, ", which a regression's label must be");
  } else if (!positive_.empty()) {
    const auto is = std::bind_front(EqualsInAnyCase, CanonicalId(text, mark_, id_));
    number = std::ranges::any_of(positive_, is) ? 1 : 0;
    if (number == 0 && RepeatsHeader(row)) return Invalid(": repeats the header; remove the line");
  } else if (const std::optional<bool> yes = ParseYesOrNo(text, mark_)) {
    number = *yes ? 1 : 0;
  } else {
    return BadValue(column, text,
                    "is not a label (1, true, yes, 0, -1, false or no); list the values that mean "
                    "1 in spec.data.label.positive, or set spec.model.task to regression or "
                    "multiclass");
  }
  if (column == labels_[0]) {
    record.set_label(static_cast<float>(number));
  } else {
    record.add_more_labels(static_cast<float>(number));
  }
  return absl::OkStatus();
}

absl::Status Decoder::ReadClass(const Row& row, std::string_view text, pb::RawRecord& record) {
  if (RepeatsHeader(row)) return Invalid(": repeats the header; remove the line");
  record.set_class_key(HashBytes(CanonicalId(text, mark_, id_)));
  if (classes_.empty() || class_keys_.contains(record.class_key())) return absl::OkStatus();
  return BadValue(labels_[0], text,
                  "is not one of the model's classes; " + Suggestion(text, classes_));
}

bool Decoder::RepeatsHeader(const Row& row) const {
  return EqualsInAnyCase(LabelText(row), names_[labels_[0]]) &&
         std::ranges::equal(row.fields, names_, EqualsInAnyCase);
}

absl::Status Decoder::ReadNumber(const Row& row, int column, double& number) const {
  SHOAL_ASSIGN_OR_RETURN(const std::string_view text, OneValue(row, column));
  if (ParseNumber(text, mark_, number)) return absl::OkStatus();
  return NotANumber(column, text, "; correct it, leave it empty, or make the feature categorical");
}

absl::Status Decoder::ReadWeight(int column, std::string_view text, double& weight) const {
  if (ParseNumber(text, mark_, weight) && !std::isnan(weight)) return absl::OkStatus();
  return NotANumber(column, text, ", which a weight must be");
}

// Every combination of the columns' values.
absl::Status Decoder::ReadIds(const Row& row, const Ids& feature, pb::RawRecord& record) {
  keys_.assign(1, feature.seed);
  for (const int column : feature.columns) {
    auto ids = Values(row, column, feature.spec->separator());
    if (feature.spec->has_max_length()) ids = AsSequence(ids, feature.spec->max_length());
    if (keys_.size() * ids.size() > kLongestList)
      return Invalid(", column %s: makes a list of more than %s ids", Quoted(names_[column]),
                     WithCommas(kLongestList));
    crossed_.clear();
    for (const Key so_far : keys_) {
      for (const std::string_view id : ids)
        crossed_.push_back(HashBytes(CanonicalId(id, mark_, id_), so_far));
    }
    keys_.swap(crossed_);
  }
  SHOAL_RETURN_IF_ERROR(Weigh(row, feature));
  SpellOutEnds(record);
  Append(std::span<const Key>(keys_), *record.mutable_keys());
  Append(std::span<const float>(weights_), *record.mutable_key_weights());
  record.add_ends(record.keys_size());
  return absl::OkStatus();
}

absl::Status Decoder::Weigh(const Row& row, const Ids& feature) {
  weights_.assign(keys_.size(), ShareOfEach(*feature.spec, keys_.size()));
  if (feature.weights < 0) return absl::OkStatus();
  auto given = Values(row, feature.weights, feature.spec->separator());
  if (keys_.empty() && given.size() == 1 && given[0].empty()) given = {};
  if (given.size() != keys_.size()) {
    return Invalid(", column %s: has %s for the %s of %s; give one for each",
                   Quoted(names_[feature.weights]), Counted(std::ssize(given), "weight"),
                   Counted(std::ssize(keys_), "id"), Quoted(names_[feature.columns[0]]));
  }
  for (size_t i = 0; i < given.size(); ++i) {
    double weight = 0;
    SHOAL_RETURN_IF_ERROR(ReadWeight(feature.weights, given[i], weight));
    weights_[i] *= static_cast<float>(weight);
  }
  return absl::OkStatus();
}

absl::Status Decoder::ReadSparse(const Row& row, pb::RawRecord& record) {
  const std::span<const std::string_view> indices = *row.lists[kSparseIndices];
  if (indices.size() > kLongestList)
    return Invalid(": has more than %s values", WithCommas(kLongestList));
  std::vector<std::pair<uint32_t, size_t>> by_field;
  by_field.reserve(indices.size());
  for (const std::string_view text : *row.lists[kSparseFields]) {
    uint32_t field = 0;
    if (!absl::SimpleAtoi({text.data(), text.size()}, &field) || field >= kMostFields) {
      return BadValue(kSparseFields, text,
                      "is not a whole number below " + WithCommas(kMostFields));
    }
    by_field.emplace_back(field, by_field.size());
  }
  if (!std::ranges::is_sorted(by_field)) std::ranges::sort(by_field);
  uint64_t seed = 0;  // Of the last field's table, as in KeyOf().
  for (const auto& [field, item] : by_field) {
    uint64_t index = 0;
    if (!absl::SimpleAtoi({indices[item].data(), indices[item].size()}, &index))
      return BadValue(kSparseIndices, indices[item], "is not a whole number");
    double value = 0;
    const std::string_view text = (*row.lists[kSparseValues])[item];
    if (text.empty() || !ParseNumber(text, mark_, value))
      return NotANumber(kSparseValues, text, "");
    if (value == 0 || std::isnan(value)) continue;
    if (record.ends_size() <= static_cast<int>(field)) {
      record.mutable_ends()->Resize(static_cast<int>(field) + 1, record.keys_size());
      seed = HashBytes(std::to_string(field));
    }
    const absl::AlphaNum digits(index);
    record.add_keys(HashBytes({digits.data(), digits.size()}, seed));
    record.add_key_weights(static_cast<float>(value));
    record.set_ends(static_cast<int>(field), record.keys_size());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> Decoder::OneValue(const Row& row, int column) const {
  const Row::List list = row.ListAt(column);
  if (!list) return row.fields[column];
  if (list->size() <= 1) return list->empty() ? std::string_view() : list->front();
  return Invalid(", column %s: is a list of %d values, where one is needed", Quoted(names_[column]),
                 list->size());
}

std::span<const std::string_view> Decoder::Values(const Row& row, int column,
                                                  const std::string& separator) {
  if (const Row::List list = row.ListAt(column)) return *list;
  if (separator.empty()) return row.fields.subspan(column, 1);
  pieces_.clear();
  const std::string_view text = row.fields[column];
  for (const absl::string_view piece : absl::StrSplit(absl::string_view(text.data(), text.size()),
                                                      separator, absl::SkipWhitespace())) {
    pieces_.emplace_back(piece.data(), piece.size());
  }
  return pieces_;
}

absl::Status Decoder::NotANumber(int column, std::string_view text, const char* otherwise) const {
  const std::optional<DecimalMark> own = DecimalMarkOf(text);
  if (own == pb::Dialect::UNSURE && mark_ == pb::Dialect::UNSURE) {
    return BadValue(
        column, text,
        "could have a fraction or thousands; set spec.data.decimalMark to point or comma");
  }
  if (own && own != pb::Dialect::UNSURE && own != mark_ && mark_ != pb::Dialect::UNSURE) {
    const bool comma = mark_ == pb::Dialect::COMMA;
    return BadValue(column, text,
                    absl::StrFormat("has a decimal %s, but the file is read with a decimal %s; "
                                    "correct it, or set spec.data.decimalMark",
                                    comma ? "point" : "comma", comma ? "comma" : "point"));
  }
  return BadValue(column, text, std::string("is not a finite number") + otherwise);
}

absl::Status Decoder::BadValue(int column, std::string_view text,
                               const std::string& complaint) const {
  return Invalid(", column %s: %s %s", Quoted(names_[column]), Quoted(text), complaint);
}

}  // namespace shoal
