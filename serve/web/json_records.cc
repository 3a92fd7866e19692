#include "serve/web/json_records.h"

#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/json_lines.h"
#include "serve/web/json_text.h"

namespace shoal {
namespace {

ReadRequest RequestFor(const Features& features) {
  ReadRequest request{.features = features, .labels = Labels::kIgnored};
  if (features.is_sparse()) request.also = {"label", "field", "index", "value"};
  return request;
}

template <typename Names>
std::vector<int> PositionsOf(const Names& names, const pb::Dialect& dialect) {
  std::vector<int> positions;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(dialect.columns(), name);
    if (found != dialect.columns().end())
      positions.push_back(static_cast<int>(found - dialect.columns().begin()));
  }
  return positions;
}

}  // namespace

JsonRecords::JsonRecords(const Features& features, const pb::Statistics& statistics)
    : RecordwiseReader("the request", "record", /*one_by_one=*/false),
      is_sparse_(features.is_sparse()),
      needs_fields_(statistics.fields() > 1),
      columns_(RequestFor(features), dialect_),
      of_features_(PositionsOf(features.Columns(Labels::kIgnored), dialect_)),
      of_query_(of_features_),
      singles_(PositionsOf(statistics.single_columns(), dialect_)) {
  for (const int column : PositionsOf(features.spec().model().candidate(), dialect_))
    std::erase(of_query_, column);
  for (const std::string& column : features.data().columns()) known_.insert(FoldCase(column));
  for (const Labels labels : {Labels::kNeeded, Labels::kToEvaluate}) {
    for (const std::string& column : features.Columns(labels)) known_.insert(FoldCase(column));
  }
}

absl::Status JsonRecords::Begin(std::string_view text, Kind kind) {
  columns_.Forget();
  ForgetError();
  position_.line = 0;
  context_.clear();
  unknown_in_context_.clear();
  context_arena_.Clear();
  kind_ = kind;
  rest_ = text;
  in_list_ = SkipSign('[', rest_);
  if (in_list_ || rest_.starts_with('{')) return absl::OkStatus();
  return Invalid("the request must be a JSON object or a list of them, but is %s",
                 rest_.empty() ? "empty" : Quoted(rest_));
}

absl::Status JsonRecords::SetContext(std::string_view object) {
  if (is_sparse_) return Invalid("a model of libsvm or libffm has no context; use /v1/predict");
  BatchBuilder builder;
  ParseJsonRecord(object, 0, columns_, builder);
  if (builder.is_spoilt()) return Invalid("context: %s", builder.flaw());
  for (const int column : of_features_) {
    if (columns_.Has(column)) context_.push_back({column, context_arena_.Copy(builder[column])});
  }
  AddUnknown(unknown_in_context_);
  return absl::OkStatus();
}

absl::StatusOr<bool> JsonRecords::ReadRecord() {
  SHOAL_ASSIGN_OR_RETURN(const bool found, FindRecord());
  if (!found) return false;
  ++position_.line;
  const std::string_view start = rest_;
  const absl::StatusOr<std::string_view> text = TakeJsonValue(rest_);
  if (!text.ok()) return Within(PlaceOfRecord(), text.status());
  if (!text->starts_with('{'))
    return Invalid("%s: must be a JSON object, but begins %s", PlaceOfRecord(), Quoted(start));
  ParseJsonRecord(*text, position_.line, columns_, builder_);
  if (builder_.is_spoilt()) return true;
  for (const auto& [column, value] : context_) {
    if (!columns_.Has(column)) builder_[column] = value;
  }
  absl::Status checked = is_sparse_ ? CompleteSparseRecord() : CheckNames();
  if (checked.ok()) checked = CheckSingles();
  if (!checked.ok()) return Within(PlaceOfRecord(), checked);
  return true;
}

absl::StatusOr<bool> JsonRecords::FindRecord() {
  SkipSpaces(rest_);
  if (!in_list_) return !rest_.empty();
  if (SkipSign(']', rest_)) {
    in_list_ = false;
    if (rest_.empty()) return false;
    return Invalid("the request goes on after its list, with %s", Quoted(rest_));
  }
  if (rest_.empty()) return Invalid("the request ends before its list does");
  if (position_.line == 0 || SkipSign(',', rest_)) return true;
  return Invalid("%s: needs a comma after it, but has %s", PlaceOfRecord(), Quoted(rest_));
}

absl::Status JsonRecords::CheckSingles() {
  for (const int column : singles_) {
    const Value& cell = builder_[column];
    if (cell.type() != Value::Type::kList || cell.items().size() == 1) continue;
    return Invalid(
        "%s is a list, but held single values in training; for a prediction for each, send a "
        "record for each, or use /v1/rank",
        Quoted(dialect_.columns(column)));
  }
  return absl::OkStatus();
}

// A null in place of an object is a missing value for each of its fields.
void JsonRecords::AddUnknown(std::vector<std::string>& names) const {
  for (const std::string_view name : columns_.unwanted()) {
    if (!columns_.HasWantedField(std::string(name)) && !known_.contains(FoldCase(name)))
      names.emplace_back(name);
  }
}

absl::Status JsonRecords::CheckNames() const {
  if (columns_.unwanted().empty() && unknown_in_context_.empty()) return absl::OkStatus();
  std::vector<std::string> lacking;
  for (const int column : kind_ == Kind::kQuery ? of_query_ : of_features_) {
    if (!columns_.Has(column) && std::ranges::count(context_, column, &SharedCell::column) == 0)
      lacking.push_back(dialect_.columns(column));
  }
  if (lacking.empty()) return absl::OkStatus();
  std::vector<std::string> unknown = unknown_in_context_;
  AddUnknown(unknown);
  if (unknown.empty()) return absl::OkStatus();
  return Invalid(
      "has the unknown field %s, and lacks a column of the model, which must then be null if its "
      "value is missing; %s",
      Quoted(unknown.front()), Suggestion(unknown.front(), lacking));
}

absl::Status JsonRecords::CompleteSparseRecord() {
  if (builder_[kSparseIndices].type() != Value::Type::kList) {
    return Invalid("needs the list \"index\", as in {%s\"index\": [7, 9], \"value\": [0.5, 1]}",
                   needs_fields_ ? "\"field\": [0, 1], " : "");
  }
  const size_t indices = builder_[kSparseIndices].items().size();
  for (const int column : {kSparseFields, kSparseValues}) {
    Value& list = builder_[column];
    if (list.is_empty() && (column == kSparseValues || !needs_fields_)) {
      const std::span<Value> items = builder_.arena().NewItems(indices);
      std::ranges::fill(items, Value::Integer(column == kSparseValues ? 1 : 0));
      list = Value::List(items);
    }
    if (list.type() != Value::Type::kList || list.items().size() != indices) {
      return Invalid("%s must be a list as long as \"index\", which has %s",
                     Quoted(dialect_.columns(column)),
                     Counted(static_cast<int64_t>(indices), "item"));
    }
  }
  return absl::OkStatus();
}

}  // namespace shoal
