#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "serve/predictions.h"

namespace shoal {

// The table that `shoal predict` writes: the kept columns, and then the predictions, which are null
// for a bad record.
struct PredictionTable {
  std::vector<std::string> names;
  size_t kept = 0;                            // How many of those.
  std::vector<PredictionColumn> predictions;  // A class is text, and all else is a float.
  std::function<absl::Status(std::string_view bytes)> sink;
};

// Writes that table in one format. Nothing reaches the sink before the first batch, or the end.
class PredictionWriter {
 public:
  // `format` is csv, jsonl or parquet.
  static absl::StatusOr<std::unique_ptr<PredictionWriter>> Create(
      const std::string& format, const SavedModel& saved, const std::vector<std::string>& keep,
      std::function<absl::Status(std::string_view bytes)> sink);

  virtual ~PredictionWriter() = default;

  absl::Status Add(const Predictor::Scored& batch);
  virtual absl::Status Finish() = 0;

 protected:
  using Columns = std::vector<const Predictor::Kept*>;

  explicit PredictionWriter(PredictionTable table) : table_(std::move(table)) {}

  // `path` is the file that the kept values are from.
  virtual absl::Status Write(const Columns& columns, const std::string& path) = 0;

  // An error unless JSON or Parquet can hold a kept value just as its file has it.
  absl::Status CheckExact(const Value& value, size_t column, const std::string& path) const;

  const PredictionTable table_;

 private:
  Objective objective_;
  std::vector<Predictor::Kept> predictions_;
};

std::unique_ptr<PredictionWriter> NewCsvWriter(PredictionTable table);
std::unique_ptr<PredictionWriter> NewJsonLinesWriter(PredictionTable table);
// An error in a build without Arrow.
absl::StatusOr<std::unique_ptr<PredictionWriter>> NewParquetWriter(PredictionTable table);

}  // namespace shoal
