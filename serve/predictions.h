// Turns scores into probabilities or values, record by record.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include <algorithm>
#include "lib/model/heads.h"
#include "serve/predictor.h"

namespace shoal {

// One of the things that are told of each record: an output's value, or the likeliest of some
// classes.
struct PredictionColumn {
  // `scores` are a record's.
  size_t LikeliestClass(const float* scores) const {
    return std::max_element(scores + output, scores + output + classes.size()) - (scores + output);
  }

  std::string name;
  size_t output;  // Or the first class's.
  std::vector<std::string> classes;
};

// `prediction` is of the first head or output. If there are several, prediction_NAME follows for
// each output, and for each multiclass head.
inline std::vector<PredictionColumn> PredictionColumnsOf(const SavedModel& saved) {
  const std::vector<std::string> outputs = saved.OutputNames();
  std::vector<PredictionColumn> columns;
  for (const HeadView& head : HeadsOf(saved.objective())) {
    const pb::Statistics::Classes classes = ClassesOf(saved.statistics(), head.first_label);
    const std::vector<std::string> names(classes.names().begin(), classes.names().end());
    if (columns.empty()) columns.push_back({"prediction", 0, names});
    if (!head.name.empty() && !names.empty())
      columns.push_back({"prediction_" + head.name, head.first_output, names});
    for (size_t k = 0; k < head.objective.outputs && !outputs.empty(); ++k)
      columns.push_back({"prediction_" + outputs[head.first_output + k], head.first_output + k});
  }
  return columns;
}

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
