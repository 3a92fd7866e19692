#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/data/sources/batch_stream.h"
#include "serve/predictions.h"
#include "serve/scorer.h"
#include "serve/web/json_records.h"
#include "serve/web/retriever.h"
#include "serve/web/served_weights.h"

namespace shoal {

// Turns the body of a request into that of its answer. For one thread at a time.
class Responder {
 public:
  // Limits on a request. docs/serving.md repeats them.
  static constexpr size_t kMostRecords = 10'000;
  static constexpr size_t kMostValues = 1'000'000;  // Its ids and its outputs, each.

  enum class Ask { kPredict, kRank, kRetrieve, kInfer };

  struct Answer {
    std::string json;
    size_t records = 0;
    std::vector<UnseenIds::Count> ids;
  };

  // `saved` must outlive it, and so must `retriever`, which only a retrieval model has.
  static absl::StatusOr<std::unique_ptr<Responder>> Create(const SavedModel& saved,
                                                           const ModelFactory& make_model,
                                                           const Retriever* retriever);
  Responder(const SavedModel& saved, Scorer scorer, const Retriever* retriever);

  // INVALID_ARGUMENT and RESOURCE_EXHAUSTED are the request's fault, and INTERNAL is the model's.
  // `name` is the model's in the Open Inference Protocol.
  absl::StatusOr<Answer> Respond(Ask ask, std::string_view body, const ServedWeights& weights,
                                 const std::string& name);

 private:
  // Told of each record's scores. Its predictions are then in `values_`.
  using Take = std::function<void(const float* scores)>;

  absl::Status Predict(std::string_view text, Answer& answer);
  absl::Status Rank(std::string_view text, Answer& answer);
  absl::Status Retrieve(std::string_view text, Answer& answer);
  absl::Status Infer(std::string_view body, const std::string& name, Answer& answer);

  // Fills `records_` with the next of the request's records. None are left if it is not full.
  absl::Status ReadBatch();
  absl::Status ScoreAll(const Take& take, Answer& answer);
  absl::Status AppendPredictions(Answer& answer);
  void AppendPrediction(const float* scores, std::string& json) const;

  const SavedModel& saved_;
  const Retriever* const retriever_;
  Scorer scorer_;
  const Features features_;
  Transformer transformer_;
  JsonRecords rows_;
  std::optional<Decoder> decoder_;
  const std::vector<ModelSettings::IdFeature> id_features_;
  const Objective objective_;
  const PredictionColumn prediction_;
  std::vector<std::string> output_names_;  // In JSON.
  // Of the weights that it has last used: their update, and how every answer from them begins.
  uint64_t update_ = 0;
  int64_t version_ = 0;
  std::string opening_;

  // Of the request.
  size_t records_read_ = 0;
  size_t ids_read_ = 0;

  // Scratch.
  Records records_;
  std::vector<float> values_;
};

}  // namespace shoal
