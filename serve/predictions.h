// Turns scores into probabilities or values, record by record.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "serve/predictor.h"

namespace shoal {

inline void AppendPredictions(const Objective& objective, std::span<const float> scores,
                              std::vector<float>& predictions) {
  const size_t first = predictions.size();
  predictions.resize(first + scores.size());
  for (size_t at = 0; at < scores.size(); at += objective.outputs)
    objective.Predict(&scores[at], &predictions[first + at]);
}

// A bad record gets NaN.
inline void AppendPredictions(const Objective& objective, const Predictor::Scored& batch,
                              std::vector<float>& predictions) {
  std::span<const float> scores = batch.scores;
  for (const bool is_bad : batch.bad) {
    if (is_bad) {
      predictions.insert(predictions.end(), objective.outputs,
                         std::numeric_limits<float>::quiet_NaN());
    } else {
      AppendPredictions(objective, scores.first(objective.outputs), predictions);
      scores = scores.subspan(objective.outputs);
    }
  }
}

}  // namespace shoal
