#include "lib/io/s3.h"

namespace shoal {

absl::StatusOr<FileSystem*> S3FileSystem() {
  return absl::InvalidArgumentError(
      "this Shoal was built without Apache Arrow, which S3 needs; use `make build`");
}

void CloseS3() {}

}  // namespace shoal
