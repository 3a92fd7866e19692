#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "lib/data/sources/batch_stream.h"
#include "serve/scorer.h"

namespace shoal {

// Scores files with a saved model, through the same preprocessing as its training. The caller's
// thread reads, and a built-in model runs on every core meanwhile.
class Predictor {
 public:
  // A column that is copied from the input.
  struct Kept {
    std::vector<Value> values;
    // The same in its file's own type, in pieces, if Arrow has read that.
    std::vector<std::shared_ptr<arrow::Array>> arrays;
  };

  struct Scored {
    // These are of the good records. Where labels are read, the scores are those of Scorer::Run().
    std::span<const float> scores;
    const Records& records;
    const TagNames& tag_names;
    // These two are of all of them.
    const std::vector<bool>& bad;
    std::span<const Kept> kept;
    const std::string& path;
  };

  // `saved` must outlive it.
  static absl::StatusOr<Predictor> Create(const SavedModel& saved, const ModelFactory& make_model);

  Predictor(Predictor&&) noexcept;
  ~Predictor();

  // For text files, in place of the one that the model was trained with. Empty brings that back.
  void SetEncoding(std::string encoding) { encoding_ = std::move(encoding); }

  // Calls `take` on this thread for each batch of the files, folders or globs, in order, with the
  // columns in `keep`. The spec's allowance of bad records is for all of these files together.
  using Take = std::function<absl::Status(const Scored&)>;
  absl::Status ScoreFiles(FileSystem& files, std::span<const std::string> entries, Labels labels,
                          std::span<const std::string> keep, const Take& take);

  // The same, for files that have been listed.
  absl::Status ScorePaths(FileSystem& files, std::span<const std::string> paths, Labels labels,
                          std::span<const std::string> keep, const Take& take);

  // Of the last call of either.
  UnseenIds unseen_ids() const;

 private:
  struct Slot;
  class Pass;

  Predictor(const SavedModel& saved, ModelFactory make_model);
  absl::Status AddSlot();

  const SavedModel& saved_;
  ModelFactory make_model_;
  std::string encoding_;
  std::vector<std::unique_ptr<Slot>> slots_;  // One for each batch that can be under way.
};

}  // namespace shoal
