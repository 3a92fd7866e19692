#include "operator/kubernetes/client/object.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace shoal::kubernetes {
namespace {

std::string IdentityOf(const Json& element) {
  return TextAt(element, element.contains("mountPath") ? "mountPath" : "name");
}

bool IsListOfNamedThings(const Json& json) {
  return json.is_array() &&
         std::ranges::none_of(json, [](const Json& one) { return IdentityOf(one).empty(); });
}

}  // namespace

const Json& FindIn(const Json& list, const char* key, const std::string& value) {
  static const Json null;
  const auto found = std::find_if(list.begin(), list.end(),
                                  [&](const Json& one) { return At(one, key) == value; });
  return found == list.end() ? null : *found;
}

void MergeOver(Json& base, const Json& patch) {
  if (patch.is_object()) {
    if (!base.is_object()) base = Json::object();
    for (const auto& [key, value] : patch.items()) {
      if (value.is_null()) {
        base.erase(key);
      } else {
        MergeOver(base[key], value);
      }
    }
  } else if (IsListOfNamedThings(base) && IsListOfNamedThings(patch)) {
    for (const Json& element : patch) {
      const auto same = std::find_if(base.begin(), base.end(), [&](const Json& one) {
        return IdentityOf(one) == IdentityOf(element);
      });
      MergeOver(same == base.end() ? base.emplace_back() : *same, element);
    }
  } else {
    base = patch;
  }
}

std::string OwnerUidOf(const Json& object) {
  for (const Json& owner : At(object, "metadata", "ownerReferences")) {
    if (At(owner, "controller") == true) return TextAt(owner, "uid");
  }
  return "";
}

std::string Resource::PathOf(const ObjectName& object) const {
  return absl::StrCat(group, object.space.empty() ? "" : "/namespaces/", UrlEncoded(object.space),
                      "/", plural, object.name.empty() ? "" : "/", UrlEncoded(object.name));
}

std::string UrlEncoded(const std::string& text) {
  std::string encoded;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_') {
      encoded += c;
    } else {
      absl::StrAppendFormat(&encoded, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

}  // namespace shoal::kubernetes
