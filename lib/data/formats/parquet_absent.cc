#include "lib/base/status.h"
#include "lib/data/formats/formats.h"

namespace shoal {

absl::StatusOr<std::unique_ptr<RowReader>> OpenParquet(FileReader& /*file*/,
                                                       const RowRequest& request) {
  return Invalid(
      "%s: this Shoal was built without Apache Arrow, which Parquet needs; use `make build`",
      request.path);
}

}  // namespace shoal
