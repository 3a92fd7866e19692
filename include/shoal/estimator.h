// Training, evaluating and predicting with a Model and a reader of your own. Its weights are
// variables: TABLE/NAME for a table's, and NAME for dense ones.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shoal/loop.h"
#include "shoal/model.h"

namespace shoal {

// The next batch, valid until the next call, or else EndOfData().
using Input = std::function<absl::StatusOr<Batch>()>;

struct EstimatorOptions {
  Optimizer optimizer = {};
  std::map<Part, Optimizer> overrides = {};
  bool mean_loss = false;  // Over a batch, in place of its sum.
};

// Limits count this worker's own steps, and each mode also stops where its input does.
struct TrainOptions {
  std::optional<int64_t> steps = {};
  std::optional<int64_t> checkpoint_every = {};  // Versions. There is always one at the end.
  int64_t log_every = 100;                       // Loss, speed and AUC. 0 for never.
  Hooks hooks = {};                              // They can ask for "loss" and "version".
};

struct UseOptions {
  // All workers restore it first, as with RestoreHook(). Absent for the weights as they are.
  std::optional<std::string> checkpoint = {};
  std::optional<int64_t> steps = {};
};

struct Evaluation {
  int64_t version = 0;
  int64_t records = 0;
  double loss = 0;            // For each record.
  std::optional<double> auc;  // For a binary task with both classes.
};

class Estimator {
 public:
  // Declares the model's variables. `client` must outlive it.
  static absl::StatusOr<Estimator> Create(Client& client, const ModelFactory& make_model,
                                          const ModelSettings& settings,
                                          EstimatorOptions options = {});
  Estimator(Estimator&&) noexcept;
  ~Estimator();

  absl::Status Train(const Input& input, const TrainOptions& options = {});

  // Over the inputs of all workers, so each must call it. It counts from nothing each time.
  absl::StatusOr<Evaluation> Evaluate(const Input& input, const UseOptions& options = {});

  // float32 [records, outputs]. The batches need no labels.
  absl::StatusOr<Tensor> Predict(const Input& input, const UseOptions& options = {});

  // Evaluates the live weights after each `every` steps, and after the last, on a new input each
  // time.
  struct Rounds {
    std::function<Input()> input;
    int64_t every = 1000;
    std::optional<int64_t> steps = {};
  };
  absl::StatusOr<std::vector<Evaluation>> TrainAndEvaluate(const Input& input,
                                                           const TrainOptions& options,
                                                           const Rounds& rounds);

  // Saves the checkpoint "export", and writes its weights as ConvertToText() does, with
  // schema.json, which says what the model takes and gives.
  absl::Status Export(const std::string& folder);

 private:
  class Impl;
  explicit Estimator(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace shoal
