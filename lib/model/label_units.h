#pragma once

#include <span>
#include <vector>

#include "shoal/model.h"

namespace shoal {

// Lets a regression learn its labels as if they were standardized, so that their units make no
// difference to any optimizer. A score is the label's mean, plus its scale times the model's sum.
class LabelUnits {
 public:
  // `settings` has a label scale for each output.
  explicit LabelUnits(const ModelSettings& settings);

  void ToScores(std::span<float> sums) const;

  // As Objective::Differentiate(). The derivatives are those for the standardized labels, but the
  // loss is in the labels' own units.
  double Differentiate(const Batch& batch, float scale, std::span<float> sums);

 private:
  const Objective objective_;
  const std::vector<ModelSettings::LabelScale> scales_;
  std::vector<float> means_;
  std::vector<float> standardized_;
};

}  // namespace shoal
