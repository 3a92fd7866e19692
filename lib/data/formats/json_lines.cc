// Not with simdjson: libparquet exports another version of it, and the two would mix.
#include "lib/data/formats/json_lines.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/formats.h"
#include "lib/data/formats/line_reader.h"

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

// Makes a record of one object. The field b of an object a is the column a.b, unless a is wanted
// itself, and so is a map. A list of pairs is a map too.
class RecordFromJson final : public Json::json_sax_t {
 public:
  RecordFromJson(NamedColumns& columns, BatchBuilder& builder)
      : columns_(columns), builder_(builder) {}

  void Parse(std::string_view text, int64_t line) {
    if (!TryToParse(text, line)) TryToParse(Mended(text), line);
  }

  bool null() override { return Add(Value()); }
  bool boolean(bool value) override { return Add(Value::Boolean(value)); }
  bool number_integer(int64_t value) override { return Add(Value::Integer(value)); }
  bool number_unsigned(uint64_t value) override { return Add(builder_.arena().Unsigned(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }

  bool string(std::string& value) override {
    return AddMade([&] { return builder_.arena().Text(value); });
  }

  // An id may have more digits than 64 bits or a double hold.
  bool number_float(double value, const std::string& text) override {
    constexpr size_t kSureDigits = 15;
    const bool is_long = text.size() > kSureDigits &&
                         text.find_first_of("eE") == std::string::npos &&
                         (keeps_long_fractions_ || text.find('.') == std::string::npos ||
                          (std::abs(value) >= 0x1p53 && text.ends_with(".0")));
    return Add(is_long ? Value::Numeral(builder_.arena().Keep(text)) : Value::Double(value));
  }

  bool start_object(size_t /*size*/) override {
    if (depth_ > 0) return Nest(/*is_object=*/true);
    if (!prefixes_.empty() && columns_.IsWanted(name_)) {
      if (!columns_.HasWantedField(name_)) return BeginCell(Shape::kObject);
      return Spoil(absl::StrFormat(
          "%s is an object, which cannot be read both whole and by its fields", Quoted(name_)));
    }
    if (!prefixes_.empty()) name_ += '.';
    prefixes_.push_back(name_.size());
    return IsShallow();
  }

  bool key(std::string& key) override {
    if (depth_ == 0) name_.replace(prefixes_.back(), std::string::npos, key);
    if (depth_ == 1 && column_ >= 0) key_ = builder_.arena().Text(key);
    if (depth_ == 2 && shape_ == Shape::kPairs)
      pair_is_named_ = pair_is_named_ && key == (items_.size() % 2 == 0 ? "key" : "value");
    return true;
  }

  bool end_object() override {
    if (depth_ > 0) return end_array();
    prefixes_.pop_back();
    return true;
  }

  bool start_array(size_t /*size*/) override {
    return depth_ > 0 ? Nest(/*is_object=*/false) : BeginCell(Shape::kList);
  }

  bool end_array() override {
    --depth_;
    if (column_ < 0) return true;
    if (depth_ == 1 && shape_ == Shape::kPairs && (items_.size() != 2 * pairs_ || !pair_is_named_))
      shape_ = Shape::kNested;
    if (depth_ > 0) return true;
    const std::span<const Value> items = builder_.arena().Keep(items_);
    builder_[column_] = shape_ == Shape::kNested ? Value::Nested()
                        : shape_ == Shape::kList ? Value::List(items)
                                                 : Value::Map(items, /*is_reshaped=*/pairs_ > 0);
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::detail::exception& /*error*/) override {
    is_json_ = false;
    return Spoil(absl::StrFormat("is not a JSON object, from character %d on", position));
  }

 private:
  // Of the cell that is open.
  enum class Shape { kList, kObject, kPairs, kNested };

  // False if it is not JSON.
  bool TryToParse(std::string_view text, int64_t line) {
    builder_.Restart();
    columns_.BeginRecord(line, builder_);
    name_.clear();
    prefixes_.clear();
    depth_ = 0;
    is_json_ = true;
    Json::sax_parse(text, this);
    return is_json_;
  }

  bool Add(const Value& value) {
    return AddMade([&] { return value; });
  }

  // The value is only made if it is wanted.
  template <typename Make>
  bool AddMade(Make make) {
    if (depth_ == 0 && !FindColumn()) return false;
    if (column_ < 0) return true;
    if (depth_ == 0) {
      builder_[column_] = make();
      return true;
    }
    if (shape_ == Shape::kPairs && depth_ == 1) shape_ = Shape::kNested;
    if (shape_ == Shape::kObject) items_.push_back(key_);
    items_.push_back(make());
    return true;
  }

  bool FindColumn() {
    constexpr size_t kLongestName = 4096;
    if (prefixes_.empty()) return Spoil("is not a JSON object");
    column_ = name_.size() > kLongestName ? -1 : columns_.Take(name_, builder_);
    return !builder_.is_spoilt();
  }

  bool BeginCell(Shape shape) {
    shape_ = shape;
    items_.clear();
    pairs_ = 0;
    pair_is_named_ = true;
    depth_ = 1;
    return FindColumn();
  }

  bool Nest(bool is_object) {
    ++depth_;
    if (shape_ == Shape::kList && items_.empty()) shape_ = Shape::kPairs;
    if (shape_ == Shape::kList || depth_ > 2 || (shape_ == Shape::kObject && is_object))
      shape_ = Shape::kNested;
    ++pairs_;
    return IsShallow();
  }

  bool IsShallow() {
    return prefixes_.size() + depth_ <= kDeepestNesting ||
           Spoil(absl::StrFormat("is nested more than %d deep", kDeepestNesting));
  }

  bool Spoil(std::string flaw) {
    builder_.Spoil(std::move(flaw));
    return false;
  }

  NamedColumns& columns_;
  BatchBuilder& builder_;
  const bool keeps_long_fractions_ = columns_.rules() != ValueRules::kFirst;
  std::string name_;
  std::vector<size_t> prefixes_;  // By open object: how much of `name_` is that object's own name.
  int column_ = -1;
  bool is_json_ = true;

  size_t depth_ = 0;  // Within a cell.
  Shape shape_ = Shape::kList;
  std::vector<Value> items_;
  Value key_;
  size_t pairs_ = 0;
  bool pair_is_named_ = true;  // As key and value, if it is an object.
};

class JsonLinesReader final : public LineReader {
 public:
  JsonLinesReader(ReadBuffer text, const ReadRequest& request, bool is_the_file)
      : LineReader(std::move(text), request.path, request.everything, is_the_file),
        columns_(request, dialect_) {}

  bool HasObjects() const override { return true; }
  std::vector<pb::AbsentColumn> AbsentColumns() const override { return columns_.Absent(); }
  bool HasHad(int column, int64_t line) const override { return columns_.HasHad(column, line); }

 private:
  absl::StatusOr<bool> ReadRecord() override {
    SHOAL_ASSIGN_OR_RETURN(const std::optional<std::string_view> line, NextLine());
    if (!line) return false;
    if (const std::string_view opening = TrimmedText(*line);
        std::exchange(is_first_, false) && (opening.starts_with('[') || opening == "{")) {
      return Invalid(
          "%s is one JSON document, and must have an object on each line; jq -c '.[]' turns a list "
          "into that",
          path_);
    }
    parser_.Parse(*line, position_.line);
    return true;
  }

  NamedColumns columns_;
  RecordFromJson parser_{columns_, builder_};
  bool is_first_ = true;
};

}  // namespace

void ParseJsonRecord(std::string_view text, int64_t line, NamedColumns& columns,
                     BatchBuilder& builder) {
  RecordFromJson(columns, builder).Parse(text, line);
}

OpenedReader OpenJsonLines(ReadBuffer text, const ReadRequest& request, bool is_the_file) {
  return std::make_unique<JsonLinesReader>(std::move(text), request, is_the_file);
}

}  // namespace shoal
