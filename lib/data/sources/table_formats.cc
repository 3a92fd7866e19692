#include "lib/data/sources/table_formats.h"

#include <algorithm>
#include <filesystem>

#include "lib/base/status.h"

namespace shoal {
namespace {

absl::Status RefuseTable(const std::string& folder, const char* kind, const char* reading) {
  return Invalid(
      "%s is %s table, whose folder also holds rows that were deleted. Write its live rows to "
      "another folder as plain Parquet, from %s",
      folder, kind, reading);
}

}  // namespace

absl::Status TableGuard::CheckFolder(const std::string& folder,
                                     const std::set<std::string>& names) const {
  if (names.contains("_delta_log"))
    return RefuseTable(folder, "a Delta", "deltalake.DeltaTable(PATH).to_pyarrow_dataset()");
  if (names.contains(".hoodie"))
    return RefuseTable(folder, "a Hudi", "spark.read.format(\"hudi\").load(PATH)");
  if (!names.contains("metadata")) return absl::OkStatus();
  const auto within = files_.List(JoinPath(folder, "metadata"));
  if (absl::IsUnavailable(within.status())) return within.status();
  const auto is_icebergs = [](const std::string& name) {
    return name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz");
  };
  if (!within.ok() || std::ranges::none_of(*within, is_icebergs)) return absl::OkStatus();
  return RefuseTable(folder, "an Iceberg", "pyiceberg's table.scan().to_arrow()");
}

absl::Status TableGuard::CheckFoldersAbove(const std::string& path) {
  std::error_code error;
  std::string folder = IsRemote(path) ? path : std::filesystem::canonical(path, error).string();
  const size_t top = IsRemote(path) ? path.size() - WithoutScheme(path).size() : 0;
  for (size_t slash = 0; (slash = folder.rfind('/')) != std::string::npos && slash > top;) {
    folder.resize(slash);
    if (!checked_.insert(folder).second) break;
    std::set<std::string> names;
    for (const char* name : {"_delta_log", ".hoodie", "metadata"}) {
      absl::Status found = files_.Stat(JoinPath(folder, name)).status();
      if (absl::IsUnavailable(found)) return found;
      if (found.ok()) names.insert(name);
    }
    SHOAL_RETURN_IF_ERROR(CheckFolder(folder, names));
  }
  return absl::OkStatus();
}

}  // namespace shoal
