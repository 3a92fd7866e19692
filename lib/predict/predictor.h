#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "lib/data/record_stream.h"
#include "lib/data/transformer.h"
#include "lib/model/model.h"
#include "lib/predict/saved_model.h"

namespace shoal {

// Scores files with a saved model, through the same preprocessing as its training.
class Predictor {
 public:
  struct Scored {
    // These two are of the good records.
    std::span<const float> scores;
    std::span<const float> labels;
    // These two are of all of them, record by record.
    const std::vector<bool>& bad;
    std::span<const std::string> kept;
  };

  explicit Predictor(const SavedModel& saved);

  // Calls `take` for each batch of the file, in order, with the text of the columns in `keep`. The
  // spec's allowance of bad records is for all files together.
  absl::Status ScoreFile(FileSystem& files, const std::string& path, Labels labels,
                         std::span<const std::string> keep,
                         const std::function<absl::Status(const Scored&)>& take);

 private:
  std::span<const float> Score(const Batch& batch);

  const SavedModel& saved_;
  const Features features_;
  Transformer transformer_;
  int64_t bad_records_ = 0;
  const std::unique_ptr<Model> model_;
  std::vector<KeySet> keys_;
  Parameters weights_;
};

}  // namespace shoal
