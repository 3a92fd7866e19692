#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/io/file_system.h"
#include "proto/data.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// The files that a path, folder, archive or glob stands for, sorted. Folders and globs pass over
// names that begin with a dot or an underscore. NOT_FOUND if there are none.
absl::StatusOr<std::vector<pb::DataFile>> ExpandEntry(FileSystem& files, const std::string& entry);

// The training files, then the evaluation files.
absl::StatusOr<std::vector<pb::DataFile>> ListDataFiles(FileSystem& files,
                                                        const pb::DataSpec& data);

// The paths of the files of several entries, in order.
absl::StatusOr<std::vector<std::string>> ExpandEntries(FileSystem& files,
                                                       std::span<const std::string> entries);

}  // namespace shoal
