#include "serve/web/json_records.h"

#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/json_lines.h"

namespace shoal {
namespace {

ReadRequest RequestFor(const Features& features) {
  ReadRequest request{.features = features, .labels = Labels::kIgnored};
  if (features.is_sparse()) request.also = {"label", "field", "index", "value"};
  return request;
}

}  // namespace

JsonRecords::JsonRecords(const Features& features, bool needs_fields)
    : RecordwiseReader("the request", "record", /*one_by_one=*/false),
      is_sparse_(features.is_sparse()),
      needs_fields_(needs_fields),
      columns_(RequestFor(features), dialect_) {}

absl::Status JsonRecords::Begin(std::string_view body) {
  columns_.Forget();
  ForgetError();
  position_.line = 0;
  absl::StatusOr<std::string> text = DecodeDocument(body);
  if (!text.ok()) return Invalid("the request, %s", text.status().message());
  rest_ = text_ = *std::move(text);
  in_list_ = Skip('[');
  if (in_list_ || rest_.starts_with('{')) return absl::OkStatus();
  return Invalid("the request must be a JSON object or a list of them, but is %s",
                 rest_.empty() ? "empty" : Quoted(rest_));
}

absl::StatusOr<bool> JsonRecords::ReadRecord() {
  SHOAL_ASSIGN_OR_RETURN(const bool found, FindRecord());
  if (!found) return false;
  ++position_.line;
  SHOAL_ASSIGN_OR_RETURN(const std::string_view text, TakeRecord());
  ParseJsonRecord(text, position_.line, columns_, builder_);
  if (is_sparse_ && !builder_.is_spoilt())
    SHOAL_RETURN_IF_ERROR(Within(PlaceOfRecord(), CompleteSparseRecord()));
  return true;
}

void JsonRecords::SkipSpaces() {
  rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
}

bool JsonRecords::Skip(char sign) {
  SkipSpaces();
  if (!rest_.starts_with(sign)) return false;
  rest_.remove_prefix(1);
  SkipSpaces();
  return true;
}

absl::StatusOr<bool> JsonRecords::FindRecord() {
  SkipSpaces();
  if (!in_list_) return !rest_.empty();
  if (Skip(']')) {
    in_list_ = false;
    if (rest_.empty()) return false;
    return Invalid("the request goes on after its list, with %s", Quoted(rest_));
  }
  if (rest_.empty()) return Invalid("the request ends before its list does");
  if (position_.line == 0 || Skip(',')) return true;
  return Invalid("%s: needs a comma after it, but has %s", PlaceOfRecord(), Quoted(rest_));
}

// This only finds where the brackets close. The parser judges what is between them.
absl::StatusOr<std::string_view> JsonRecords::TakeRecord() {
  size_t size = 0;
  size_t depth = 0;
  bool in_text = false;
  while (size < rest_.size() && (size == 0 || depth > 0)) {
    const char sign = rest_[size++];
    if (in_text) {
      if (sign == '\\') ++size;
      in_text = sign != '"';
    } else if (sign == '"') {
      in_text = true;
    } else if (sign == '{' || sign == '[') {
      if (++depth > kDeepestNesting)
        return Invalid("%s: is nested more than %d deep", PlaceOfRecord(), kDeepestNesting);
    } else if ((sign == '}' || sign == ']') && depth > 0) {
      --depth;
    }
  }
  if (!rest_.starts_with('{'))
    return Invalid("%s: must be a JSON object, but begins %s", PlaceOfRecord(), Quoted(rest_));
  const std::string_view record = rest_.substr(0, size);
  rest_.remove_prefix(record.size());
  return record;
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
