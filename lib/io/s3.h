#pragma once

#include "lib/io/file_system.h"

namespace shoal {

// The file system of a location other than the local one. Each is set up by its service's usual
// environment variables, when it is first used. An error in a build without Arrow.
absl::StatusOr<FileSystem*> RemoteFileSystem(Location location);

// Call it before the process exits.
void CloseS3();

}  // namespace shoal
