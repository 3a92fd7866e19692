#include "lib/core/yaml.h"

#include <yaml-cpp/yaml.h>

#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "lib/core/status.h"
#include "lib/core/text.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

// Aliases let a small document describe a huge or an endless one.
constexpr int kMostNodes = 1'000'000;
constexpr int kDeepest = 64;

std::optional<bool> AsBoolean(const std::string& text) {
  static const std::set<std::string> true_words = {"y",    "Y",    "yes", "Yes", "YES", "true",
                                                   "True", "TRUE", "on",  "On",  "ON"};
  static const std::set<std::string> false_words = {"n",     "N",     "no",  "No",  "NO", "false",
                                                    "False", "FALSE", "off", "Off", "OFF"};
  if (true_words.contains(text)) return true;
  if (false_words.contains(text)) return false;
  return std::nullopt;
}

std::optional<int64_t> AsInteger(absl::string_view text) {
  const bool negative = absl::ConsumePrefix(&text, "-");
  if (!negative) absl::ConsumePrefix(&text, "+");
  int base = 10;
  if (absl::ConsumePrefix(&text, "0x") || absl::ConsumePrefix(&text, "0X")) {
    base = 16;
  } else if (absl::ConsumePrefix(&text, "0b")) {
    base = 2;
  } else if (absl::ConsumePrefix(&text, "0o") || absl::StartsWith(text, "0")) {
    base = 8;
  }
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end() || value < 0) return std::nullopt;
  return negative ? -value : value;
}

Json ResolveBareScalar(const std::string& text) {
  if (const auto boolean = AsBoolean(text)) return *boolean;
  if (text.find_first_of("+-.0123456789") != 0) return text;
  std::string digits = text;
  std::erase(digits, '_');
  if (const auto integer = AsInteger(digits)) return *integer;
  double number = 0;
  const bool decimal = digits.find_first_not_of("+-.0123456789eE") == std::string::npos;
  if (decimal && absl::SimpleAtod(digits, &number)) return number;
  return text;
}

class Converter {
 public:
  absl::StatusOr<Json> Convert(const YAML::Node& node, int depth) {
    if (++nodes_ > kMostNodes || depth > kDeepest) {
      return Invalid("line %d: the document has more than %s values or %d levels",
                     node.Mark().line + 1, WithCommas(kMostNodes), kDeepest);
    }
    if (node.IsScalar()) {
      const bool text = node.Tag() == "!" || node.Tag() == "tag:yaml.org,2002:str";
      return text ? Json(node.Scalar()) : ResolveBareScalar(node.Scalar());
    }
    if (node.IsMap()) return ConvertMap(node, depth);
    if (!node.IsSequence()) return Json();
    Json list = Json::array();
    for (const YAML::Node& element : node) {
      SHOAL_ASSIGN_OR_RETURN(list.emplace_back(), Convert(element, depth + 1));
    }
    return list;
  }

 private:
  absl::StatusOr<Json> ConvertMap(const YAML::Node& node, int depth) {
    Json map = Json::object();
    std::set<std::string> written;
    for (const auto& entry : node) {
      const int line = entry.first.Mark().line + 1;
      if (!entry.first.IsScalar()) return Invalid("line %d: a key must be a name", line);
      const std::string key = entry.first.Scalar();
      if (!written.insert(key).second) {
        return Invalid("line %d: %s appears twice; keep one", line, Quoted(key));
      }
      SHOAL_ASSIGN_OR_RETURN(Json value, Convert(entry.second, depth + 1));
      if (key != "<<") {
        map[key] = std::move(value);
        continue;
      }
      for (const Json& merged : value.is_array() ? value : Json::array({value})) {
        if (!merged.is_object()) return Invalid("line %d: << merges maps only", line);
        for (const auto& [name, inherited] : merged.items()) {
          if (!map.contains(name)) map[name] = inherited;
        }
      }
    }
    return map;
  }

  int nodes_ = 0;
};

}  // namespace

absl::StatusOr<Json> ParseYaml(const std::string& text) {
  // yaml-cpp trips over some valid JSON, such as tabs and escaped surrogate pairs, but a JSON
  // parser would not notice a repeated key. So JSON is only the second choice.
  std::vector<YAML::Node> documents;
  try {
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsNull()) documents.push_back(document);
    }
  } catch (const YAML::Exception& error) {
    Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!json.is_discarded() && json.is_object()) return json;
    return Invalid("line %d, column %d: not valid YAML: %s", error.mark.line + 1,
                   error.mark.column + 1, Printable(error.msg));
  }
  if (documents.size() > 1) {
    return Invalid("line %d: a second document begins; keep one job in a file",
                   documents[1].Mark().line + 1);
  }
  return documents.empty() ? Json() : Converter().Convert(documents.front(), 0);
}

}  // namespace shoal
