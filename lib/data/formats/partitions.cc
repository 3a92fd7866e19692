#include "lib/data/formats/partitions.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "lib/base/encoding.h"

namespace shoal {
namespace {

std::string WithoutPercentEscapes(absl::string_view name) {
  std::string bytes;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool is_escape = name[i] == '%' && i + 2 < name.size() &&
                           absl::ascii_isxdigit(name[i + 1]) && absl::ascii_isxdigit(name[i + 2]);
    bytes += is_escape
                 ? static_cast<char>(std::stoi(std::string(name.substr(i + 1, 2)), nullptr, 16))
                 : name[i];
    if (is_escape) i += 2;
  }
  return TextOfBytes(bytes);
}

}  // namespace

Partitions PartitionsIn(const std::string& path) {
  Partitions partitions;
  for (const absl::string_view folder : absl::StrSplit(path.substr(0, path.rfind('/') + 1), '/')) {
    const size_t equals = folder.find('=');
    if (equals == absl::string_view::npos || equals == 0) continue;
    const std::string value = WithoutPercentEscapes(folder.substr(equals + 1));
    partitions[WithoutPercentEscapes(folder.substr(0, equals))] =
        value == "__HIVE_DEFAULT_PARTITION__" ? "" : value;
  }
  return partitions;
}

Partitions WantedPartitions(const ReadRequest& request) {
  Partitions wanted;
  if (request.features.rules() == ValueRules::kFirst) return wanted;
  for (const auto& [name, value] : PartitionsIn(request.path)) {
    const std::vector<std::string> columns = request.Columns();
    const auto found = std::ranges::find(columns, FoldCase(name), FoldCase);
    if (found != columns.end() || request.everything)
      wanted[found != columns.end() ? *found : name] = value;
  }
  return wanted;
}

}  // namespace shoal
