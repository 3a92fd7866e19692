#include "lib/spec/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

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

// yaml-cpp reads a stray comma as an empty document, again and again without moving on.
class StrayCommaFinder final : public YAML::EventHandler {
 public:
  // Throws as YAML::LoadAll() does, which would never return.
  void Check(const std::string& text) {
    std::istringstream stream(text);
    for (YAML::Parser parser(stream); parser.HandleNextDocument(*this);) {
    }
  }

 private:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(last_start_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "this cannot begin a value");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnScalar(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& /*value*/) override {}
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/,
                       YAML::anchor_t /*anchor*/, YAML::EmitterStyle::value /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {}
  void OnMapEnd() override {}

  int last_start_ = -1;
};

// As UTF-8 with line feeds, whichever line endings it was saved with.
absl::StatusOr<std::string> Decoded(std::string_view saved) {
  SHOAL_ASSIGN_OR_RETURN(const std::string text, DecodeDocument(saved));
  if (text.find('\0') != std::string::npos) return Invalid("it is not text; save it as UTF-8");
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

// What word processors and web pages put in, and YAML would take for a part of a name or a value.
absl::Status RefuseLookalikes(const std::string& text) {
  int number = 0;
  for (const absl::string_view whole : absl::StrSplit(text, '\n')) {
    ++number;
    const absl::string_view line = whole.substr(0, whole.find('#'));
    const absl::string_view unindented = absl::StripLeadingAsciiWhitespace(line);
    const absl::string_view unquoted = line.substr(0, line.find_first_of("\"'"));
    if (absl::StrContains(unquoted, "\u00a0"))
      return Invalid(
          "line %d: has a no-break space; type an ordinary one, or quote the text that needs it",
          number);
    for (const char* quote : {"\u201c", "\u2018"}) {
      for (const char* before : {": ", "- ", "[", ", "}) {
        if (absl::StrContains(unquoted, absl::StrCat(before, quote)))
          return Invalid("line %d: has the curly quote %s; type a straight one", number, quote);
      }
    }
    if (!unindented.empty() &&
        absl::StrContains(line.substr(0, line.size() - unindented.size()), '\t')) {
      return Invalid("line %d: is indented with a tab; YAML takes only spaces", number);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Json> ParseYaml(const std::string& saved) {
  SHOAL_ASSIGN_OR_RETURN(const std::string text, Decoded(saved));
  if (!absl::StartsWith(absl::StripLeadingAsciiWhitespace(text), "{"))
    SHOAL_RETURN_IF_ERROR(RefuseLookalikes(text));
  // yaml-cpp trips over some valid JSON, such as tabs and escaped surrogate pairs, but a JSON
  // parser would not notice a repeated key. So JSON is only the second choice.
  std::vector<YAML::Node> documents;
  try {
    StrayCommaFinder().Check(text);
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsNull()) documents.push_back(document);
    }
  } catch (const YAML::Exception& error) {
    bool too_deep = false;
    const auto bound_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
      return !(too_deep = too_deep || depth > kDeepest);
    };
    Json json = Json::parse(text, bound_depth, /*allow_exceptions=*/false);
    if (json.is_object() && !too_deep) return json;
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
