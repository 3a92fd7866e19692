#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "lib/data/dialect.h"
#include "lib/model/model.h"
#include "lib/predict/saved_model.h"

namespace shoal {

// Scores files with a saved model, through the same preprocessing as its training.
class Predictor {
 public:
  struct Scored {
    std::span<const float> scores;
    std::span<const float> labels;
    std::span<const std::string> kept;  // Record by record.
  };

  explicit Predictor(const SavedModel& saved);

  // Calls `take` for each batch of the file, in order, with the text of the columns in `keep`.
  absl::Status ScoreFile(FileSystem& files, const std::string& path, Labels labels,
                         std::span<const std::string> keep,
                         const std::function<absl::Status(const Scored&)>& take);

 private:
  std::span<const float> Score(const Batch& batch);

  const SavedModel& saved_;
  const std::unique_ptr<Model> model_;
  std::vector<KeySet> keys_;
  Parameters weights_;
};

}  // namespace shoal
