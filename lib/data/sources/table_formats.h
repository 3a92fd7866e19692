#pragma once

#include <set>
#include <string>

#include "lib/io/file_system.h"

namespace shoal {

// A Delta, Hudi or Iceberg table keeps the files of deleted and replaced rows beside its live ones,
// and only its log says which are which. So no path may lead into one.
class TableGuard {
 public:
  explicit TableGuard(FileSystem& files) : files_(files) {}

  // `names` are those in the folder.
  absl::Status CheckFolder(const std::string& folder, const std::set<std::string>& names) const;

  // Those that it has no right to look into pass.
  absl::Status CheckFoldersAbove(const std::string& path);

 private:
  FileSystem& files_;
  std::set<std::string> checked_;
};

}  // namespace shoal
