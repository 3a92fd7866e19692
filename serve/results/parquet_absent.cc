#include "lib/base/status.h"
#include "serve/results/prediction_writer.h"

namespace shoal {

absl::StatusOr<std::unique_ptr<PredictionWriter>> NewParquetWriter(PredictionTable /*table*/) {
  return Invalid(
      "this Shoal was built without Apache Arrow, which Parquet needs; use `make build`");
}

}  // namespace shoal
