// Not with simdjson: libparquet exports another version of it, and the two would mix.
#include <nlohmann/json.hpp>

#include "lib/core/encoding.h"
#include "lib/core/status.h"
#include "lib/core/text.h"
#include "lib/data/formats/formats.h"
#include "lib/data/formats/row_builder.h"

namespace shoal {
namespace {

using Json = nlohmann::json;

// Python writes a missing float as NaN, which is not JSON.
std::string WithNullForNan(std::string_view line) {
  std::string mended;
  bool in_text = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (!in_text && line.substr(i, 3) == "NaN") {
      mended += "null";
      i += 2;
      continue;
    }
    mended += line[i];
    if (line[i] == '"') in_text = !in_text;
    if (line[i] == '\\') mended += line.substr(++i, 1);
  }
  return mended;
}

// Makes a row of one object. The field b of an object a is the column a.b.
class RowFromJson final : public Json::json_sax_t {
 public:
  RowFromJson(NamedColumns& columns, RowBuilder& builder) : columns_(columns), builder_(builder) {}

  // False if it is not JSON.
  bool Parse(std::string_view line) {
    builder_.Clear();
    name_.clear();
    prefixes_.clear();
    within_list_ = 0;
    column_ = -1;
    is_json_ = true;
    Json::sax_parse(line, this);
    return is_json_;
  }

  bool null() override { return Add(""); }
  bool boolean(bool value) override { return Add(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_unsigned(uint64_t value) override { return Add(value); }
  bool string(std::string& value) override { return Add(value); }
  bool binary(Json::binary_t& /*value*/) override { return false; }

  // An id may have more digits than 64 bits hold.
  bool number_float(double value, const std::string& text) override {
    return text.find_first_of(".eE") == std::string::npos ? Add(text) : Add(value);
  }

  bool start_object(size_t /*size*/) override {
    if (within_list_ > 0) return Nest();
    if (!prefixes_.empty()) name_ += '.';
    prefixes_.push_back(name_.size());
    return IsShallow();
  }

  bool key(std::string& key) override {
    if (within_list_ == 0) name_.replace(prefixes_.back(), std::string::npos, key);
    return true;
  }

  bool end_object() override {
    if (within_list_ > 0) return end_array();
    prefixes_.pop_back();
    return true;
  }

  bool start_array(size_t /*size*/) override {
    return within_list_ > 0 ? Nest() : Begin(/*is_list=*/true) && ++within_list_ > 0;
  }

  bool end_array() override {
    --within_list_;
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::detail::exception& /*error*/) override {
    is_json_ = false;
    return Spoil(absl::StrFormat("is not a JSON object, from character %d on", position));
  }

 private:
  template <typename Value>
  bool Add(const Value& value) {
    if (within_list_ == 0 && !Begin(/*is_list=*/false)) return false;
    if (column_ >= 0) builder_.Add(value);
    return true;
  }

  bool Begin(bool is_list) {
    constexpr size_t kLongestName = 4096;
    if (prefixes_.empty()) return Spoil("is not a JSON object");
    column_ = name_.size() > kLongestName ? -1 : columns_.Find(name_);
    if (column_ < 0) return true;
    if (builder_.Has(column_))
      return Spoil(absl::StrFormat("has %s twice; keep one", Quoted(name_)));
    builder_.Begin(column_, is_list);
    return true;
  }

  bool Nest() {
    ++within_list_;
    if (column_ >= 0) builder_.MarkNested();
    column_ = -1;
    return IsShallow();
  }

  bool IsShallow() {
    return prefixes_.size() + within_list_ <= kDeepestNesting ||
           Spoil(absl::StrFormat("is nested more than %d deep", kDeepestNesting));
  }

  bool Spoil(std::string flaw) {
    builder_.Spoil(std::move(flaw));
    return false;
  }

  NamedColumns& columns_;
  RowBuilder& builder_;
  std::string name_;
  std::vector<size_t> prefixes_;  // By open object: how much of `name_` is that object's own name.
  size_t within_list_ = 0;        // How deep.
  int column_ = -1;
  bool is_json_ = true;
};

class JsonLinesReader final : public RowReader {
 public:
  JsonLinesReader(ReadBuffer text, const RowRequest& request)
      : RowReader(request.path, "line"), text_(std::move(text)), columns_(request, dialect_) {}

  absl::StatusOr<bool> Next() override {
    SHOAL_ASSIGN_OR_RETURN(const std::optional<std::string_view> line,
                           NextLine(text_, path_, position_));
    if (!line) return false;
    if (const std::string_view opening = TrimmedText(*line);
        std::exchange(is_first_, false) && (opening.starts_with('[') || opening == "{")) {
      return Invalid(
          "%s is one JSON document, and must have an object on each line; jq -c '.[]' turns a list "
          "into that",
          path_);
    }
    if (!parser_.Parse(*line)) parser_.Parse(WithNullForNan(AsUtf8(*line)));
    row_ = builder_.Finish(dialect_.columns_size());
    return true;
  }

  std::vector<pb::AbsentColumn> AbsentColumns() const override { return columns_.Absent(); }

 private:
  ReadBuffer text_;
  NamedColumns columns_;
  RowBuilder builder_;
  RowFromJson parser_{columns_, builder_};
  bool is_first_ = true;
};

}  // namespace

std::unique_ptr<RowReader> OpenJsonLines(ReadBuffer text, const RowRequest& request) {
  return std::make_unique<JsonLinesReader>(std::move(text), request);
}

}  // namespace shoal
