#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "lib/io/file_system.h"
#include "proto/data.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

using DataFiles = google::protobuf::RepeatedPtrField<pb::DataFile>;

enum class Scrutiny {
  kThorough,  // Globs are expanded again, and a file that was changed in any way is hashed.
  kQuick,     // A file with its size and time is taken to be the same, unless it has moved.
};

// Says how the data that `is` names differs from `known`, which `was` named, if it does. If it does
// not, `known` gets the paths and times that the files have now.
absl::StatusOr<std::optional<std::string>> DataDifference(FileSystem& files,
                                                          const pb::DataSpec& was,
                                                          const pb::DataSpec& is, Scrutiny scrutiny,
                                                          DataFiles& known);

}  // namespace shoal
