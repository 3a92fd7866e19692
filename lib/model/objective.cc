#include <algorithm>
#include <cmath>

#include "shoal/model.h"

namespace shoal {
namespace {

// The logarithm of the sum of the exponentials.
double SoftMaximum(std::span<const float> scores) {
  const float highest = std::ranges::max(scores);
  double sum = 0;
  for (const float score : scores) sum += std::exp(score - highest);
  return static_cast<double>(highest) + std::log(static_cast<float>(sum));
}

}  // namespace

void Objective::Predict(const float* scores, float* predictions) const {
  const double total = task == Task::kMulticlass ? SoftMaximum({scores, outputs}) : 0;
  std::transform(scores, scores + outputs, predictions, [&](float score) {
    if (task == Task::kRegression) return score;
    return task == Task::kBinary ? 1 / (1 + std::exp(-score))
                                 : std::exp(static_cast<float>(score - total));
  });
}

double Objective::Loss(const float* scores, const float* labels) const {
  if (task == Task::kBinary) {
    return std::max(*scores, 0.0F) - *scores * *labels + std::log1p(std::exp(-std::abs(*scores)));
  }
  if (task == Task::kMulticlass)
    return SoftMaximum({scores, outputs}) - scores[static_cast<size_t>(*labels)];
  double loss = 0;
  for (size_t k = 0; k < outputs; ++k) {
    const double error = static_cast<double>(scores[k]) - labels[k];
    loss += error * error / 2;
  }
  return loss;
}

// For every task, the derivative by a score is its prediction less its target.
double Objective::Differentiate(const Batch& batch, float scale, std::span<float> scores) const {
  double loss = 0;
  for (int record = 0; record < batch.size(); ++record) {
    float* own = &scores[record * outputs];
    const float* labels = &batch.labels[record * labels_each()];
    loss += batch.weights[record] * Loss(own, labels);
    Predict(own, own);
    for (size_t k = 0; k < outputs; ++k) {
      const float target = task == Task::kMulticlass
                               ? static_cast<float>(*labels == static_cast<float>(k))
                               : labels[k];
      own[k] = scale * batch.weights[record] * (own[k] - target);
    }
  }
  return loss;
}

}  // namespace shoal
