#include "serve/export/safetensors_reader.h"

#include <cstring>
#include <nlohmann/json.hpp>

#include "lib/base/text.h"

namespace shoal {

absl::StatusOr<SafetensorsReader> SafetensorsReader::Of(std::string_view file) {
  uint64_t size = 0;
  if (file.size() >= sizeof size) std::memcpy(&size, file.data(), sizeof size);
  file.remove_prefix(std::min(file.size(), sizeof size));
  const auto header = nlohmann::json::parse(file.substr(0, size), nullptr, false);
  if (size > file.size() || !header.is_object()) return Invalid("has no safetensors header");
  file.remove_prefix(size);

  SafetensorsReader reader;
  for (const auto& [name, facts] : header.items()) {
    if (name == "__metadata__") continue;
    try {
      const std::pair<size_t, size_t> offsets = facts.at("data_offsets");
      const auto [begin, end] = offsets;
      if (begin > end || end > file.size()) return Invalid("is cut short");
      reader.entries_[name] = {facts.at("dtype"), file.substr(begin, end - begin)};
    } catch (const nlohmann::json::exception&) {
      return Invalid("has a damaged header");
    }
  }
  return reader;
}

absl::StatusOr<const char*> SafetensorsReader::Locate(const std::string& name,
                                                      std::string_view dtype, size_t count,
                                                      size_t size) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return Invalid("lacks the tensor %s", Quoted(name));
  const auto& [its_dtype, bytes] = found->second;
  if (its_dtype != dtype || bytes.size() % size != 0 || bytes.size() / size != count ||
      reinterpret_cast<uintptr_t>(bytes.data()) % size != 0)
    return Invalid("has another tensor %s than was exported", Quoted(name));
  return bytes.data();
}

}  // namespace shoal
