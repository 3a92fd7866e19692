#include "lib/model/label_units.h"

#include <algorithm>

namespace shoal {

LabelUnits::LabelUnits(const ModelSettings& settings)
    : objective_(settings.objective), scales_(settings.label_scales), means_(settings.mean_scores) {
  means_.resize(scales_.size());
}

void LabelUnits::ToScores(std::span<float> sums) const {
  for (size_t k = 0; k < scales_.size(); ++k) {
    for (size_t at = k; at < sums.size(); at += scales_.size())
      sums[at] = means_[k] + scales_[k].scale * sums[at];
  }
}

double LabelUnits::Differentiate(const Batch& batch, float scale, std::span<float> sums) {
  standardized_.resize(sums.size());
  double loss = 0;
  for (size_t k = 0; k < scales_.size(); ++k) {
    const double mean = means_[k];
    const auto [unit, lowest, highest] = scales_[k];
    const double most_pull = (static_cast<double>(highest) - lowest) / 2;
    for (int record = 0; record < batch.size(); ++record) {
      const size_t at = record * scales_.size() + k;
      const double score = mean + static_cast<double>(unit) * sums[at];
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
  objective_.Differentiate(standardized, scale, sums);
  return loss;
}

}  // namespace shoal
