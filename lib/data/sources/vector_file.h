#pragma once

#include <functional>
#include <span>

#include "lib/base/ids.h"
#include "lib/io/file_system.h"
#include "proto/spec.pb.h"

namespace shoal {

using TakeVector = std::function<absl::Status(Key key, std::span<const float> vector)>;

// Reads the pretrained vectors of one of `spec.model.tables`, with the keys that the job's features
// give their ids. An error if there are none, or if an id has two.
absl::Status ReadVectors(FileSystem& files, const pb::JobSpec& spec, const pb::TableSpec& table,
                         const TakeVector& take);

}  // namespace shoal
