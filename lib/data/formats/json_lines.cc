// Not with simdjson: libparquet exports another version of it, and the two would mix.
#include "lib/data/formats/json_lines.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/formats.h"

namespace shoal {
namespace {

using Json = nlohmann::json;

bool IsEscapedSurrogate(std::string_view text, std::string_view third_digits) {
  return text.size() >= 6 && text.starts_with("\\u") && (text[2] | ' ') == 'd' &&
         third_digits.find(text[3]) != std::string_view::npos;
}

// Python writes NaN, Infinity and halves of surrogate pairs, none of which is JSON.
std::string Mended(std::string_view rest) {
  constexpr std::string_view kHigh = "89abAB";
  constexpr std::string_view kLow = "cdefCDEF";
  std::string mended;
  const auto replace = [&](size_t size, std::string_view with) {
    mended += with;
    rest.remove_prefix(std::min(size, rest.size()));
  };
  for (bool in_text = false; !rest.empty();) {
    if (!in_text && rest.starts_with("NaN")) {
      replace(3, "null");
    } else if (!in_text && (rest.starts_with("Infinity") || rest.starts_with("-Infinity"))) {
      replace(rest.find('y') + 1, "\"inf\"");
    } else if (IsEscapedSurrogate(rest, kHigh) && IsEscapedSurrogate(rest.substr(6), kLow)) {
      replace(12, rest.substr(0, 12));
    } else if (IsEscapedSurrogate(rest, kHigh) || IsEscapedSurrogate(rest, kLow)) {
      replace(6, "\\ufffd");
    } else {
      in_text = in_text != (rest[0] == '"');
      const size_t size = rest[0] == '\\' ? 2 : 1;
      replace(size, rest.substr(0, size));
    }
  }
  return mended;
}

// Makes a row of one object. The field b of an object a is the column a.b.
class RowFromJson final : public Json::json_sax_t {
 public:
  RowFromJson(NamedColumns& columns, RowBuilder& builder) : columns_(columns), builder_(builder) {}

  void Parse(std::string_view text) {
    if (!TryToParse(text)) TryToParse(Mended(text));
  }

  bool null() override { return Add(""); }
  bool boolean(bool value) override { return Add(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_unsigned(uint64_t value) override { return Add(value); }
  bool string(std::string& value) override { return Add(value); }
  bool binary(Json::binary_t& /*value*/) override { return false; }

  // An id may have more digits than 64 bits hold or, with .0 after it, than a double does.
  bool number_float(double value, const std::string& text) override {
    const bool is_long = std::abs(value) >= 0x1p53 && text.ends_with(".0");
    return is_long || text.find_first_of(".eE") == std::string::npos ? Add(text) : Add(value);
  }

  bool start_object(size_t /*size*/) override {
    if (within_list_ > 0) return Nest();
    if (!prefixes_.empty() && columns_.IsWanted(name_))
      return Spoil(
          absl::StrFormat("%s is an object; name one of its fields, as in a.b", Quoted(name_)));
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
  // False if it is not JSON.
  bool TryToParse(std::string_view text) {
    builder_.Clear();
    name_.clear();
    prefixes_.clear();
    within_list_ = 0;
    column_ = -1;
    is_json_ = true;
    Json::sax_parse(text, this);
    return is_json_;
  }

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
      return Spoil(absl::StrFormat("has %s twice, in some letter case; rename one", Quoted(name_)));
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
    parser_.Parse(*line);
    row_ = builder_.Finish(dialect_.columns_size());
    return true;
  }

  std::vector<pb::AbsentColumn> AbsentColumns() const override { return columns_.Absent(); }
  bool HasHad(int column) const override { return columns_.HasHad(column); }

 private:
  ReadBuffer text_;
  NamedColumns columns_;
  RowBuilder builder_;
  RowFromJson parser_{columns_, builder_};
  bool is_first_ = true;
};

}  // namespace

void ParseJsonRecord(std::string_view text, NamedColumns& columns, RowBuilder& builder) {
  RowFromJson(columns, builder).Parse(text);
}

std::unique_ptr<RowReader> OpenJsonLines(ReadBuffer text, const RowRequest& request) {
  return std::make_unique<JsonLinesReader>(std::move(text), request);
}

}  // namespace shoal
