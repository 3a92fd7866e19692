#include "serve/web/json_text.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/column_batch.h"

namespace shoal {

void SkipSpaces(std::string_view& text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
}

bool SkipSign(char sign, std::string_view& text) {
  SkipSpaces(text);
  if (!text.starts_with(sign)) return false;
  text.remove_prefix(1);
  SkipSpaces(text);
  return true;
}

absl::StatusOr<std::string_view> TakeJsonValue(std::string_view& text) {
  const bool is_bare = text.substr(0, 1).find_first_of("{[\"") != 0;
  size_t size = is_bare ? text.find_first_of(",]} \t\r\n") : 0;
  size_t depth = 0;
  for (bool in_text = false;
       size < text.size() && !is_bare && (size == 0 || depth > 0 || in_text);) {
    const char sign = text[size++];
    if (in_text) {
      if (sign == '\\') ++size;
      in_text = sign != '"';
    } else if (sign == '"') {
      in_text = true;
    } else if (sign == '{' || sign == '[') {
      if (++depth > kDeepestNesting) return Invalid("is nested more than %d deep", kDeepestNesting);
    } else if (sign == '}' || sign == ']') {
      --depth;
    }
  }
  const std::string_view value = text.substr(0, size);
  text.remove_prefix(value.size());
  return value;
}

absl::StatusOr<std::map<std::string, std::string_view>> SplitRequest(
    std::string_view text, std::initializer_list<std::string> known) {
  const auto refuse = [&] {
    return Invalid("the request must be one JSON object with the fields %s, but %s",
                   absl::StrJoin(known, ", "),
                   text.empty() ? "ends too soon" : "has " + Quoted(text));
  };
  std::map<std::string, std::string_view> fields;
  if (!SkipSign('{', text)) return refuse();
  while (!SkipSign('}', text)) {
    if ((!fields.empty() && !SkipSign(',', text)) || !text.starts_with('"')) return refuse();
    const auto name = nlohmann::json::parse(TakeJsonValue(text).value(), nullptr, false);
    if (!name.is_string() || !SkipSign(':', text)) return refuse();
    const auto& field = name.get_ref<const std::string&>();
    if (std::ranges::count(known, field) == 0)
      return Invalid("the request has the field %s; %s", Quoted(field), Suggestion(field, known));
    // No field can follow the last that is known, so a long list need not be gone through for its
    // end.
    const bool is_last =
        fields.size() + 1 == known.size() && text.starts_with('[') && text.ends_with("]}");
    const absl::StatusOr<std::string_view> value =
        is_last ? text.substr(0, text.size() - 1) : TakeJsonValue(text);
    if (is_last) text.remove_prefix(value->size());
    SHOAL_RETURN_IF_ERROR(Within(field, value.status()));
    if (!fields.emplace(field, *value).second)
      return Invalid("the request has %s twice", Quoted(field));
  }
  if (!text.empty()) return refuse();
  return fields;
}

}  // namespace shoal
