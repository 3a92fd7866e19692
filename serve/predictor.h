#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "lib/data/features/transformer.h"
#include "lib/data/sources/batch_stream.h"
#include "serve/saved_model.h"
#include "serve/unseen_ids.h"

namespace shoal {

// Scores files with a saved model, through the same preprocessing as its training.
class Predictor {
 public:
  static constexpr size_t kBatchSize = 1024;

  struct Scored {
    // These three are of the good records.
    std::span<const float> scores;
    std::span<const float> labels;
    std::span<const float> weights;
    // These two are of all of them, record by record.
    const std::vector<bool>& bad;
    std::span<const std::string> kept;
  };

  // `saved` must outlive it.
  static absl::StatusOr<Predictor> Create(const SavedModel& saved, const ModelFactory& make_model);

  // For text files, in place of the one that the model was trained with. Empty brings that back.
  void SetEncoding(std::string encoding) { encoding_ = std::move(encoding); }

  // Calls `take` for each batch of the files, folders or globs, in order, with the text of the
  // columns in `keep`. The spec's allowance of bad records is for all files together.
  using Take = std::function<absl::Status(const Scored&)>;
  absl::Status ScoreFiles(FileSystem& files, std::span<const std::string> entries, Labels labels,
                          std::span<const std::string> keep, const Take& take);

  // For records that a Transformer of this model has made. Valid until the next call.
  absl::StatusOr<std::span<const float>> Score(const Batch& batch);

  // Of all that has been scored since they were cleared, which ScoreFiles() does first.
  UnseenIds& unseen_ids() { return unseen_ids_; }

 private:
  Predictor(const SavedModel& saved, std::unique_ptr<Model> model);

  absl::Status ScoreFile(FileSystem& files, const std::string& path, Labels labels,
                         std::span<const std::string> keep, const Take& take);

  const SavedModel& saved_;
  const Features features_;
  pb::ModelSpec spec_;  // With the classes that it was trained on.
  Transformer transformer_;
  std::string encoding_;
  int64_t bad_records_ = 0;
  std::unique_ptr<Model> model_;
  std::vector<KeySet> keys_;
  Parameters weights_;
  UnseenIds unseen_ids_;
};

}  // namespace shoal
