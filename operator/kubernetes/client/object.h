#pragma once

#include <compare>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

// Kubernetes objects, as JSON.
namespace shoal::kubernetes {

using Json = nlohmann::ordered_json;

// The value under a path of keys, or null. So a missing list is an empty one.
inline const Json& At(const Json& json) { return json; }

template <typename... Keys>
const Json& At(const Json& json, const char* key, Keys... rest) {
  static const Json null;
  const auto found = json.find(key);
  return found == json.end() ? null : At(*found, rest...);
}

// Empty if it is no text.
template <typename... Keys>
std::string TextAt(const Json& json, Keys... path) {
  const Json& value = At(json, path...);
  return value.is_string() ? value.template get<std::string>() : "";
}

// 0 if it is no number.
template <typename... Keys>
int64_t NumberAt(const Json& json, Keys... path) {
  const Json& value = At(json, path...);
  return value.is_number() ? value.template get<int64_t>() : 0;
}

// The element of `list` whose `key` is `value`, or null.
const Json& FindIn(const Json& list, const char* key, const std::string& value);

// Maps are merged key by key, and a null removes its key. Lists of named things are merged by name,
// and volume mounts by path. Anything else is replaced.
void MergeOver(Json& base, const Json& patch);

// Empty if it has no controller.
std::string OwnerUidOf(const Json& object);

struct ObjectName {
  static ObjectName Of(const Json& object) {
    return {TextAt(object, "metadata", "namespace"), TextAt(object, "metadata", "name")};
  }

  auto operator<=>(const ObjectName&) const = default;

  std::string space;  // The namespace.
  std::string name;
};

// A kind of object, as the API's paths name it.
struct Resource {
  // With no name, the collection. With no namespace either, that of the whole cluster.
  std::string PathOf(const ObjectName& object) const;

  const char* group;
  const char* plural;
};

inline constexpr Resource kPods{"/api/v1", "pods"};
inline constexpr Resource kServices{"/api/v1", "services"};
inline constexpr Resource kSecrets{"/api/v1", "secrets"};
inline constexpr Resource kEvents{"/api/v1", "events"};
inline constexpr Resource kBudgets{"/apis/policy/v1", "poddisruptionbudgets"};
inline constexpr Resource kNetworkPolicies{"/apis/networking.k8s.io/v1", "networkpolicies"};
inline constexpr Resource kLeases{"/apis/coordination.k8s.io/v1", "leases"};
inline constexpr Resource kShoalJobs{"/apis/shoal.dev/v1", "shoaljobs"};

// Text as one step of a URL's path, or one value of its query.
std::string UrlEncoded(const std::string& text);

}  // namespace shoal::kubernetes
