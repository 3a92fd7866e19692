#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/data/sources/batch_stream.h"
#include "serve/predictions.h"
#include "serve/scorer.h"
#include "serve/web/json_records.h"
#include "serve/web/live_weights.h"

namespace shoal {

// Turns the body of a request for predictions into that of its answer. For one thread at a time.
class Responder {
 public:
  // Limits on a request. docs/serving.md repeats them.
  static constexpr size_t kMostRecords = 10'000;
  static constexpr size_t kMostValues = 1'000'000;  // Its ids and its outputs, each.

  struct Answer {
    std::string json;
    size_t records = 0;
    std::vector<UnseenIds::Count> ids;
  };

  // `saved` must outlive it.
  static absl::StatusOr<std::unique_ptr<Responder>> Create(const SavedModel& saved,
                                                           const ModelFactory& make_model);
  Responder(const SavedModel& saved, Scorer scorer);

  // INVALID_ARGUMENT and RESOURCE_EXHAUSTED are the request's fault, and INTERNAL is the model's.
  absl::StatusOr<Answer> Respond(std::string_view body, const LiveWeights::Version& weights);

 private:
  absl::Status AppendPredictions(Answer& answer);
  void AppendPrediction(const float* scores, std::string& json) const;
  absl::Status AppendWarnings(std::string& json) const;

  Scorer scorer_;
  const Features features_;
  Transformer transformer_;
  JsonRecords rows_;
  std::optional<Decoder> decoder_;
  const Objective objective_;
  const PredictionColumn prediction_;
  std::vector<std::string> output_names_;  // In JSON.
  // Of the weights that it has last used: their update, and how every answer from them begins.
  uint64_t update_ = 0;
  std::string opening_;

  // Scratch.
  Records records_;
  std::vector<float> values_;
};

}  // namespace shoal
