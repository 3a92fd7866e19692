#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "lib/io/file_system.h"
#include "lib/model/catalog.h"
#include "proto/control.pb.h"

namespace shoal {

// A retrieval job's catalog, and null for any other job. It may be large, so all threads that hold
// one at the same time share it.
absl::StatusOr<std::shared_ptr<const Catalog>> SharedCatalog(FileSystem& files,
                                                             const pb::Setup& setup);

}  // namespace shoal
