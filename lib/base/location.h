#pragma once

#include <string_view>

namespace shoal {

// Where a path leads. Shoal writes only to the first two.
enum class Location { kLocal, kS3, kGoogle, kAzure };

inline Location LocationOf(std::string_view path) {
  if (path.starts_with("s3://")) return Location::kS3;
  if (path.starts_with("gs://")) return Location::kGoogle;
  const bool is_azure =
      path.starts_with("az://") || path.starts_with("abfs://") || path.starts_with("abfss://");
  return is_azure ? Location::kAzure : Location::kLocal;
}

inline bool IsOnS3(std::string_view path) { return LocationOf(path) == Location::kS3; }
inline bool IsRemote(std::string_view path) { return LocationOf(path) != Location::kLocal; }

// What follows the scheme of a remote path.
inline std::string_view WithoutScheme(std::string_view url) {
  return url.substr(url.find("://") + 3);
}

}  // namespace shoal
