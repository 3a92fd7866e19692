#include "serve/predictor.h"

#include "lib/base/status.h"
#include "lib/data/sources/file_list.h"
#include "lib/model/calling.h"

namespace shoal {
namespace {

absl::StatusOr<std::vector<int>> FindColumns(const pb::Dialect& dialect,
                                             std::span<const std::string> names) {
  std::vector<int> fields;
  for (const std::string& name : names) {
    SHOAL_ASSIGN_OR_RETURN(fields.emplace_back(), ColumnFinder(dialect).Find(name));
  }
  return fields;
}

}  // namespace

absl::StatusOr<Predictor> Predictor::Create(const SavedModel& saved,
                                            const ModelFactory& make_model) {
  if (!saved.spec().has_data())
    return Invalid("that job has no spec.data, so nothing says how to read a file for it");
  SHOAL_ASSIGN_OR_RETURN(std::unique_ptr<Model> model,
                         MakeModelFor(saved.layout(), make_model, saved.settings()));
  return Predictor(saved, std::move(model));
}

Predictor::Predictor(const SavedModel& saved, std::unique_ptr<Model> model)
    : saved_(saved),
      features_(saved.spec().data()),
      spec_(saved.spec().model()),
      transformer_(features_, saved.commit_record().blueprint().statistics()),
      model_(std::move(model)),
      keys_(saved.config().tables()),
      weights_{.tables = std::vector<std::vector<float>>(keys_.size()), .dense = saved.dense()},
      unseen_ids_(saved) {
  *spec_.mutable_classes() = saved.commit_record().blueprint().statistics().classes();
}

absl::Status Predictor::ScoreFiles(FileSystem& files, std::span<const std::string> entries,
                                   Labels labels, std::span<const std::string> keep,
                                   const Take& take) {
  unseen_ids_.Clear();
  std::vector<pb::DataFile> all;
  for (const std::string& entry : entries) {
    SHOAL_ASSIGN_OR_RETURN(const auto found, ExpandEntry(files, entry));
    all.insert(all.end(), found.begin(), found.end());
  }
  for (const pb::DataFile& file : all)
    SHOAL_RETURN_IF_ERROR(ScoreFile(files, file.path(), labels, keep, take));
  return absl::OkStatus();
}

absl::Status Predictor::ScoreFile(FileSystem& files, const std::string& path, Labels labels,
                                  std::span<const std::string> keep, const Take& take) {
  SHOAL_ASSIGN_OR_RETURN(const auto file, files.Open(path));
  const ReadRequest request{.path = path,
                            .features = features_,
                            .labels = labels,
                            .also = {keep.begin(), keep.end()},
                            .encoding = encoding_};
  SHOAL_ASSIGN_OR_RETURN(BatchStream stream, BatchStream::Open(*file, request, spec_));
  if (stream.reader().dialect().columns().empty()) return absl::OkStatus();
  const absl::StatusOr<std::vector<int>> kept_columns =
      FindColumns(stream.reader().dialect(), keep);
  SHOAL_RETURN_IF_ERROR(Within(path, kept_columns.status()));

  Records records = transformer_.NewRecords();
  for (bool more = true; more; records.Clear()) {
    std::vector<bool> bad;
    std::vector<std::string> kept;
    while (bad.size() < kBatchSize) {
      SHOAL_ASSIGN_OR_RETURN(more, stream.Next(kBatchSize - bad.size()));
      if (!more) break;
      SHOAL_RETURN_IF_ERROR(stream.CountBad(bad_records_));
      const RawBatch& batch = stream.batch();
      for (size_t i = 0; i < batch.size(); ++i) {
        bad.push_back(!batch.is_good(i));
        if (!bad.back()) transformer_.Add(batch[i], records);
        for (const int column : *kept_columns)
          kept.push_back(TextOf(stream.reader().batch().columns[column][i]));
      }
    }
    SHOAL_ASSIGN_OR_RETURN(const std::span<const float> scores, Score(records.batch()));
    SHOAL_RETURN_IF_ERROR(
        take({scores, records.batch().labels, records.batch().weights, bad, kept}));
  }
  stream.LogWarnings();
  return absl::OkStatus();
}

absl::StatusOr<std::span<const float>> Predictor::Score(const Batch& batch) {
  FindKeys(*model_, batch, saved_.config().partitions(), keys_, weights_);
  for (int t = 0; t < std::ssize(keys_); ++t) saved_.Read(t, keys_[t], weights_.tables[t]);
  unseen_ids_.Add(batch);
  return CheckedScores(*model_, saved_.objective(), batch, weights_);
}

}  // namespace shoal
