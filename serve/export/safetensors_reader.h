#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "lib/base/status.h"

namespace shoal {

inline constexpr const char* kSafetensorsFile = "model.safetensors";

// Finds tensors among the bytes of a safetensors file. An error reads on from the file's name.
class SafetensorsReader {
 public:
  static absl::StatusOr<SafetensorsReader> Of(std::string_view file);

  // An error unless its bytes are `count` of T.
  template <typename T>
  absl::StatusOr<std::span<const T>> Find(const std::string& name, std::string_view dtype,
                                          size_t count) const {
    SHOAL_ASSIGN_OR_RETURN(const char* const start, Locate(name, dtype, count, sizeof(T)));
    return std::span(reinterpret_cast<const T*>(start), count);
  }

 private:
  struct Entry {
    std::string dtype;
    std::string_view bytes;
  };

  absl::StatusOr<const char*> Locate(const std::string& name, std::string_view dtype, size_t count,
                                     size_t size) const;

  std::map<std::string, Entry> entries_;
};

}  // namespace shoal
