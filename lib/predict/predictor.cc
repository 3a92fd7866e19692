#include "lib/predict/predictor.h"

#include "lib/core/log.h"
#include "lib/core/status.h"
#include "lib/core/text.h"
#include "lib/data/record_stream.h"
#include "lib/model/network.h"

namespace shoal {
namespace {

constexpr size_t kBatchSize = 1024;

absl::StatusOr<std::vector<int>> FindColumns(const pb::Dialect& dialect,
                                             std::span<const std::string> names) {
  std::vector<int> fields;
  for (const std::string& name : names) {
    SHOAL_ASSIGN_OR_RETURN(fields.emplace_back(), FindColumn(dialect, name));
  }
  return fields;
}

}  // namespace

Predictor::Predictor(const SavedModel& saved)
    : saved_(saved),
      model_(MakeNetwork(saved.spec(), saved.config().kernels())),
      keys_(saved.config().tables()),
      weights_{.tables = std::vector<std::vector<float>>(keys_.size()), .dense = saved.dense()} {}

absl::Status Predictor::ScoreFile(FileSystem& files, const std::string& path, Labels labels,
                                  std::span<const std::string> keep,
                                  const std::function<absl::Status(const Scored&)>& take) {
  SHOAL_ASSIGN_OR_RETURN(RecordStream stream,
                         RecordStream::Open(files, path, saved_.spec(), labels));
  for (const std::string& warning : stream.dialect().warnings) LogWarning("%s", warning);
  if (stream.dialect().dialect.columns().empty()) return absl::OkStatus();
  const absl::StatusOr<std::vector<int>> kept_fields = FindColumns(stream.dialect().dialect, keep);
  SHOAL_RETURN_IF_ERROR(Within(path, kept_fields.status()));

  const pb::Statistics& statistics = saved_.manifest().blueprint().statistics();
  Records records(Features(saved_.spec().data()), kBatchSize);
  std::vector<std::string> kept;
  for (size_t count = kBatchSize; count == kBatchSize;) {
    kept.clear();
    for (count = 0; count < kBatchSize; ++count) {
      SHOAL_ASSIGN_OR_RETURN(const bool more, stream.scanner().Next());
      if (!more) break;
      SHOAL_RETURN_IF_ERROR(stream.decoder().Decode(stream.scanner(), statistics, records, count));
      for (const int field : *kept_fields) kept.emplace_back(stream.scanner().fields()[field]);
    }
    const Batch batch = records.Slice(0, count);
    if (count > 0) SHOAL_RETURN_IF_ERROR(take({Score(batch), batch.labels, kept}));
  }
  if (const int64_t empty = stream.scanner().empty_rows(); empty > 0) {
    LogWarning("%s: skipped %s of separators only", path, Counted(empty, "line"));
  }
  return absl::OkStatus();
}

std::span<const float> Predictor::Score(const Batch& batch) {
  for (int t = 0; t < std::ssize(keys_); ++t) {
    keys_[t].Build(model_->Uses(batch, t), saved_.config().partitions());
    saved_.Read(t, keys_[t], weights_.tables[t]);
  }
  return model_->Score(batch, keys_, weights_);
}

}  // namespace shoal
