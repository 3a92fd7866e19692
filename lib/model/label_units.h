#pragma once

#include <span>
#include <vector>

#include "shoal/model.h"

namespace shoal {

// Lets a regression learn its labels as if they were standardized, so that their units make no
// difference to any optimizer. A score is the label's mean, plus its scale times the model's sum.
class LabelUnits {
 public:
  // Without label scales it changes nothing.
  explicit LabelUnits(const ModelSettings& settings);

  // By output: the sum that predicts the labels' mean.
  std::vector<float> FirstBiases() const;

  void ToScores(std::span<float> sums) const;

  // As Objective::Differentiate(). The derivatives are those for the standardized labels, but
  // without heads the loss is in the labels' own units.
  double Differentiate(const Batch& batch, float scale, std::span<float> sums);

 private:
  // An output that is scaled.
  struct Scaled {
    size_t output;
    size_t label;
    ModelSettings::LabelScale unit;
  };

  const Objective objective_;
  std::vector<Scaled> scaled_;
  std::vector<float> means_;  // By output.
  std::vector<float> standardized_;
};

}  // namespace shoal
