#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "lib/io/file_system.h"

namespace shoal {

// Calls `visit` for each file in or below `folder`, in the order of their names with numbers by
// their values. It passes over hidden names, those that tools give unfinished files, and jobs'
// outputs. A name for which `wants` is false costs no look at the file.
absl::Status VisitArrivals(FileSystem& files, const std::string& folder,
                           const std::function<bool(const std::string& name)>& wants,
                           const std::function<void(const std::string& name, FileInfo)>& visit);

// A hash of the first and the last bytes of a file's first `size`.
struct FileEnds {
  uint64_t hash = 0;
  uint64_t head_hash = 0;    // Of its first bytes alone.
  bool looks_whole = false;  // It ends with a line break, or as Parquet does.
};
absl::StatusOr<FileEnds> EndsOf(FileSystem& files, const std::string& path, int64_t size);

}  // namespace shoal
