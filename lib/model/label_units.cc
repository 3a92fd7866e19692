#include "lib/model/label_units.h"

#include <algorithm>
#include "lib/model/heads.h"

namespace shoal {

LabelUnits::LabelUnits(const ModelSettings& settings)
    : objective_(settings.objective), means_(settings.mean_scores) {
  means_.resize(objective_.outputs);
  for (const HeadView& head : HeadsOf(objective_)) {
    if (settings.label_scales.empty() || head.objective.task != Objective::Task::kRegression)
      continue;
    for (size_t k = 0; k < head.objective.outputs; ++k) {
      const size_t output = head.first_output + k;
      scaled_.push_back({output, head.first_label + k, settings.label_scales[output]});
    }
  }
}

std::vector<float> LabelUnits::FirstBiases() const {
  std::vector<float> biases = means_;
  for (const Scaled& one : scaled_) biases[one.output] = 0;
  return biases;
}

void LabelUnits::ToScores(std::span<float> sums) const {
  for (const Scaled& one : scaled_) {
    for (size_t at = one.output; at < sums.size(); at += objective_.outputs)
      sums[at] = means_[one.output] + one.unit.scale * sums[at];
  }
}

double LabelUnits::Differentiate(const Batch& batch, float scale, std::span<float> sums) {
  if (scaled_.empty()) return objective_.Differentiate(batch, scale, sums);
  standardized_.assign(batch.labels.begin(), batch.labels.end());
  double loss = 0;
  for (const Scaled& one : scaled_) {
    const double mean = means_[one.output];
    const auto [unit, lowest, highest] = one.unit;
    const double most_pull = (static_cast<double>(highest) - lowest) / 2;
    for (int record = 0; record < batch.size(); ++record) {
      const size_t at = record * objective_.labels_each() + one.label;
      const double score =
          mean + static_cast<double>(unit) * sums[record * objective_.outputs + one.output];
      double label = batch.labels[at];
      const double error = score - label;
      loss += batch.weights[record] * error * error / 2;
      // A wild label pulls no harder than an ordinary one can, but those that agree keep pulling.
      if (label < lowest || label > highest)
        label = std::clamp(label, score - most_pull, score + most_pull);
      standardized_[at] = static_cast<float>((label - mean) / unit);
    }
  }
  Batch standardized = batch;
  standardized.labels = standardized_;
  const double standardized_loss = objective_.Differentiate(standardized, scale, sums);
  return objective_.heads.empty() ? loss : standardized_loss;
}

}  // namespace shoal
