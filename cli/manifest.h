#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "proto/spec.pb.h"

namespace shoal::cli {

// Reads a manifest, from a pipe too. An error begins with its path.
absl::StatusOr<pb::Job> LoadManifest(const std::string& path,
                                     std::span<const std::string> overrides = {});

// Makes the manifest's folder the current one, which is where its relative paths start.
absl::Status EnterFolderOf(const std::string& manifest);

}  // namespace shoal::cli
