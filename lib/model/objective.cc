#include <algorithm>
#include <cmath>
#include <vector>

#include <functional>
#include <numeric>
#include "lib/model/heads.h"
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

// What a record's prediction for one output should have been.
float TargetOf(const Objective& objective, const Batch& batch, size_t record, size_t output) {
  const float* labels = &batch.labels[record * objective.labels_each()];
  if (objective.task != Objective::Task::kMulticlass) return labels[output];
  return static_cast<float>(*labels == static_cast<float>(output));
}

// By record: how much its slope for one output would change if all scores moved together.
std::vector<double> Curvatures(const Objective& objective, const Batch& batch,
                               std::span<const float> predictions, size_t output) {
  std::vector<double> curvatures(batch.weights.begin(), batch.weights.end());
  if (objective.task == Objective::Task::kRegression) return curvatures;
  const auto chance = [&](size_t record) -> double {
    return predictions[record * objective.outputs + output];
  };
  double weight = 0;
  double error = 0;
  for (size_t record = 0; record < curvatures.size(); ++record) {
    weight += curvatures[record];
    error += curvatures[record] * (chance(record) - TargetOf(objective, batch, record, output));
  }
  // Where most records are sure and wrong, this floor keeps the rest from bearing all their error.
  const double floor = weight > 0 ? std::abs(error) / weight : 0;
  for (size_t record = 0; record < curvatures.size(); ++record)
    curvatures[record] *= chance(record) * (1 - chance(record)) + floor;
  return curvatures;
}

// What one head learns from a record: a label, and how much that counts.
std::pair<float, float> LessonOf(const Objective& objective, size_t head, const float* labels) {
  const Objective::Head& own = objective.heads[head];
  const float given = own.given < 0 ? 1 : labels[own.given];
  if (std::isnan(labels[head]) || !(given > 0)) return {0, 0};
  return {labels[head] / given, own.weight * given};
}

// One head's share of a batch, as a batch of its own.
class HeadBatch {
 public:
  HeadBatch(const Objective& objective, const HeadView& head, const Batch& whole)
      : head_(head), stride_(objective.outputs), lag_(whole.lag) {
    for (size_t record = 0; record < whole.weights.size(); ++record) {
      const auto [label, weight] =
          LessonOf(objective, head.first_label, &whole.labels[record * objective.heads.size()]);
      labels_.push_back(label);
      weights_.push_back(weight * whole.weights[record]);
    }
  }

  Batch batch() const { return {.labels = labels_, .weights = weights_, .lag = lag_}; }

  // These two go between all heads' columns and its own.
  std::vector<float> Take(std::span<const float> all) const {
    std::vector<float> own;
    for (size_t at = head_.first_output; at < all.size(); at += stride_)
      own.insert(own.end(), &all[at], &all[at] + head_.objective.outputs);
    return own;
  }
  void Put(std::span<const float> own, std::span<float> all) const {
    const size_t width = head_.objective.outputs;
    for (size_t record = 0; record < labels_.size(); ++record)
      std::copy_n(&own[record * width], width, &all[record * stride_ + head_.first_output]);
  }

 private:
  const HeadView& head_;
  const size_t stride_;
  const int lag_;
  std::vector<float> labels_;
  std::vector<float> weights_;
};

void PredictHeads(const Objective& objective, const float* scores, float* predictions) {
  const auto& heads = objective.heads;
  for (size_t output = 0; const Objective::Head& head : heads) {
    Objective{head.task, head.outputs}.Predict(scores + output, predictions + output);
    if (head.given >= 0) {
      predictions[output] *=
          predictions[std::transform_reduce(heads.begin(), heads.begin() + head.given, size_t{0},
                                            std::plus(), std::mem_fn(&Objective::Head::outputs))];
    }
    output += head.outputs;
  }
}

}  // namespace

void Objective::Predict(const float* scores, float* predictions) const {
  if (!heads.empty()) return PredictHeads(*this, scores, predictions);
  const double total = task == Task::kMulticlass ? SoftMaximum({scores, outputs}) : 0;
  std::transform(scores, scores + outputs, predictions, [&](float score) {
    if (task == Task::kRegression || task == Task::kRetrieval) return score;
    return task == Task::kBinary ? 1 / (1 + std::exp(-score))
                                 : std::exp(static_cast<float>(score - total));
  });
}

double Objective::Loss(const float* scores, const float* labels) const {
  double loss = 0;
  if (!heads.empty()) {
    for (size_t head = 0; head < heads.size(); scores += heads[head++].outputs) {
      const auto [label, weight] = LessonOf(*this, head, labels);
      loss += weight * Objective{heads[head].task, heads[head].outputs}.Loss(scores, &label);
    }
    return loss;
  }
  if (task == Task::kBinary) {
    return std::max(*scores, 0.0F) - *scores * *labels + std::log1p(std::exp(-std::abs(*scores)));
  }
  if (task == Task::kMulticlass)
    return SoftMaximum({scores, outputs}) - scores[static_cast<size_t>(*labels)];
  for (size_t k = 0; k < outputs; ++k) {
    const double error = static_cast<double>(scores[k]) - labels[k];
    loss += error * error / 2;
  }
  return loss;
}

// For every task, the derivative by a score is its prediction less its target.
double Objective::Differentiate(const Batch& batch, float scale, std::span<float> scores) const {
  double loss = 0;
  if (!heads.empty()) {
    for (const HeadView& head : HeadsOf(*this)) {
      const HeadBatch own(*this, head, batch);
      std::vector<float> slopes = own.Take(scores);
      loss += head.objective.Differentiate(own.batch(), scale, slopes);
      own.Put(slopes, scores);
    }
    return loss;
  }
  const std::vector<float> to_centre_by(scores.begin(),
                                        batch.lag > 0 ? scores.end() : scores.begin());
  for (int record = 0; record < batch.size(); ++record) {
    float* own = &scores[record * outputs];
    loss += batch.weights[record] * Loss(own, &batch.labels[record * labels_each()]);
    Predict(own, own);
    for (size_t k = 0; k < outputs; ++k)
      own[k] = scale * batch.weights[record] * (own[k] - TargetOf(*this, batch, record, k));
  }
  Centre(batch, to_centre_by, scores);
  return loss;
}

// To first order, the slopes become those at the scores that lack the other batches' share of the
// offset.
void Objective::Centre(const Batch& batch, std::span<const float> scores,
                       std::span<float> slopes) const {
  if (batch.lag <= 0 || task == Task::kRetrieval) return;
  if (!heads.empty()) {
    for (const HeadView& head : HeadsOf(*this)) {
      const HeadBatch own(*this, head, batch);
      std::vector<float> centred = own.Take(slopes);
      head.objective.Centre(own.batch(), own.Take(scores), centred);
      own.Put(centred, slopes);
    }
    return;
  }
  const double others_share = batch.lag / (batch.lag + 1.0);
  std::vector<float> predictions(scores.size());
  for (size_t at = 0; at < scores.size(); at += outputs) Predict(&scores[at], &predictions[at]);
  for (size_t k = 0; k < outputs; ++k) {
    const std::vector<double> curvatures = Curvatures(*this, batch, predictions, k);
    double slope = 0;
    double curvature = 0;
    for (size_t record = 0; record < curvatures.size(); ++record) {
      slope += slopes[record * outputs + k];
      curvature += curvatures[record];
    }
    if (curvature <= 0) continue;
    const double offset = others_share * slope / curvature;
    for (size_t record = 0; record < curvatures.size(); ++record)
      slopes[record * outputs + k] -= static_cast<float>(offset * curvatures[record]);
  }
}

}  // namespace shoal
