#include "lib/base/status.h"
#include "serve/export/writers.h"
#include "serve/results/prediction_writer.h"

namespace shoal {

namespace {

absl::Status NoArrow() {
  return Invalid(
      "this Shoal was built without Apache Arrow, which Parquet needs; use `make build`");
}

}  // namespace

absl::StatusOr<std::unique_ptr<PredictionWriter>> NewParquetWriter(PredictionTable /*table*/) {
  return NoArrow();
}

absl::Status WriteParquet(const SavedModel& /*model*/, const ExportOptions& /*options*/,
                          NewFolder& /*folder*/, nlohmann::ordered_json& /*description*/) {
  return NoArrow();
}

}  // namespace shoal
