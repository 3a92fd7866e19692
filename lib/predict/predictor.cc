#include "lib/predict/predictor.h"

#include "absl/strings/str_join.h"
#include "lib/core/encoding.h"
#include "lib/core/status.h"

#include "lib/model/network.h"

namespace shoal {
namespace {

constexpr size_t kBatchSize = 1024;

absl::StatusOr<std::vector<int>> FindColumns(const pb::Dialect& dialect,
                                             std::span<const std::string> names) {
  std::vector<int> fields;
  for (const std::string& name : names) {
    SHOAL_ASSIGN_OR_RETURN(fields.emplace_back(), ColumnFinder(dialect).Find(name));
  }
  return fields;
}

// A list is kept with a space between its values.
std::string TextOf(const Row& row, size_t column) {
  if (column >= row.fields.size()) return "";
  const Row::List list = row.ListAt(column);
  return AsUtf8(list
                    ? absl::StrJoin(*list, " ",
                                    [](std::string* out, std::string_view value) { *out += value; })
                    : std::string(row.fields[column]));
}

}  // namespace

Predictor::Predictor(const SavedModel& saved)
    : saved_(saved),
      features_(saved.spec().data()),
      transformer_(features_, saved.manifest().blueprint().statistics()),
      model_(MakeNetwork(saved.spec(), saved.manifest().blueprint().statistics(),
                         saved.config().kernels())),
      keys_(saved.config().tables()),
      weights_{.tables = std::vector<std::vector<float>>(keys_.size()), .dense = saved.dense()} {}

absl::Status Predictor::ScoreFile(FileSystem& files, const std::string& path, Labels labels,
                                  std::span<const std::string> keep,
                                  const std::function<absl::Status(const Scored&)>& take) {
  SHOAL_ASSIGN_OR_RETURN(const auto file, files.Open(path));
  SHOAL_ASSIGN_OR_RETURN(
      RecordStream stream,
      RecordStream::Open(*file, {path, features_, labels, {keep.begin(), keep.end()}},
                         saved_.spec().model().task()));
  if (stream.rows().dialect().columns().empty()) return absl::OkStatus();
  const absl::StatusOr<std::vector<int>> kept_columns = FindColumns(stream.rows().dialect(), keep);
  SHOAL_RETURN_IF_ERROR(Within(path, kept_columns.status()));

  Records records = transformer_.NewRecords();
  for (bool more = true; more; records.Clear()) {
    std::vector<bool> bad;
    std::vector<std::string> kept;
    while (bad.size() < kBatchSize) {
      SHOAL_ASSIGN_OR_RETURN(more, stream.Next());
      if (!more) break;
      SHOAL_RETURN_IF_ERROR(stream.CountIfBad(bad_records_));
      bad.push_back(stream.record().bad());
      if (!bad.back()) transformer_.Add(stream.record(), records);
      for (const int column : *kept_columns) kept.push_back(TextOf(stream.rows().row(), column));
    }
    SHOAL_RETURN_IF_ERROR(take({Score(records.batch()), records.batch().labels, bad, kept}));
  }
  stream.LogWarnings();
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
