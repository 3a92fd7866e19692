#pragma once

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "lib/base/ids.h"
#include "lib/io/file_system.h"
#include "proto/data.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// The distance between the records whose positions an index keeps.
inline constexpr int64_t kRecordsPerMark = 256;

inline constexpr int64_t kMostFlawsLogged = 20;  // Of each file.

// Reads a file or a part once: checks every record, counts them, marks where to enter the file, and
// gathers statistics. If it needs a copy, that is named after `serial`. CANCELLED soon after
// `wanted` turns false.
absl::StatusOr<pb::FileIndex> IndexFile(FileSystem& files, const pb::DataFile& file,
                                        const pb::JobSpec& spec, Serial serial,
                                        const std::function<bool()>& wanted);

}  // namespace shoal
