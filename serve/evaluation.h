#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "proto/status.pb.h"
#include "serve/predictor.h"

// Measures a saved model on labelled data, in bounded memory however much of that there is.
namespace shoal {

// Scores all of the data with Labels::kToEvaluate, and passes each batch on.
using ScoreData = std::function<absl::Status(const Predictor::Take& take)>;

// As the model's job would. Many groups' scores go to a temporary folder meanwhile.
absl::StatusOr<pb::Evaluation> EvaluateModel(const SavedModel& model,
                                             const ModelFactory& make_model,
                                             const ScoreData& score_data);

// Gives the importances, and how many records they are from: all, or a seeded sample of at most
// `most_records`. With groups it takes whole ones.
absl::StatusOr<pb::Evaluation> ExplainModel(const SavedModel& model, const ModelFactory& make_model,
                                            const ScoreData& score_data, size_t most_records);

// What `shoal evaluate --json` prints.
nlohmann::ordered_json ReportOf(const pb::Evaluation& evaluation, const UnseenIds& unseen);

}  // namespace shoal
