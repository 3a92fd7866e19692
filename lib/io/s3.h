#pragma once

#include <string>
#include <string_view>

#include "lib/io/file_system.h"

namespace shoal {

// For paths like s3://bucket/key. It is set up by the usual AWS_ variables, when it is first used.
// UNIMPLEMENTED in a build without Arrow.
absl::StatusOr<FileSystem*> S3FileSystem();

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
