#pragma once

#include <string>
#include <string_view>

#include "lib/io/file_system.h"

namespace shoal {

// The file system of a location other than the local one. Each is set up by its service's usual
// environment variables, when it is first used. An error in a build without Arrow.
absl::StatusOr<FileSystem*> RemoteFileSystem(Location location);

// Call it before the process exits.
void CloseS3();

// The one request that Arrow cannot make: a PUT that fails if the object exists.
struct ExclusivePut {
  // ALREADY_EXISTS if it does. UNAVAILABLE if it is worth another try.
  absl::Status Send(std::string_view bytes) const;

  std::string url;
  std::string region;
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::string ca_file;
};

}  // namespace shoal
