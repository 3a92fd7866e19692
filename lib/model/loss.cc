#include "lib/model/loss.h"

#include <algorithm>
#include <cmath>

namespace shoal {

float PredictionFor(Task task, float score) {
  return task == pb::ModelSpec::binary ? 1 / (1 + std::exp(-score)) : score;
}

double LossFor(Task task, float score, float label) {
  if (task == pb::ModelSpec::binary) {
    return std::max(score, 0.0F) - score * label + std::log1p(std::exp(-std::abs(score)));
  }
  const double error = static_cast<double>(score) - label;
  return error * error / 2;
}

double ScoreForMean(Task task, double mean) {
  return task == pb::ModelSpec::binary ? std::log(mean / (1 - mean)) : mean;
}

}  // namespace shoal
