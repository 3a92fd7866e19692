#include "lib/io/s3.h"

namespace shoal {

absl::StatusOr<FileSystem*> RemoteFileSystem(Location /*location*/) {
  return absl::InvalidArgumentError(
      "this Shoal was built without Apache Arrow, which object stores need; use `make build`");
}

void CloseS3() {}

}  // namespace shoal
