#pragma once

#include "proto/spec.pb.h"

// A score is what the network outputs: the log-odds of a binary task, or a regression's value.
namespace shoal {

using Task = pb::ModelSpec::Task;

// A probability or a value.
float PredictionFor(Task task, float score);

// Log loss, or half the squared error. For both, the derivative by the score is the prediction
// less the label.
double LossFor(Task task, float score, float label);

// The score whose prediction is `mean`.
double ScoreForMean(Task task, double mean);

}  // namespace shoal
