#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cli/init/recipe.h"
#include "cli/init/target.h"
#include "lib/data/statistics/survey.h"
#include "shoal/model.h"

namespace shoal::cli {

// Surveyed records as a model takes them, scaled as a job would. Each array goes record by
// record.
struct Examples {
  size_t size() const { return labels.size(); }

  Objective objective;
  std::vector<float> mean_scores;
  bool is_sparse = false;
  size_t numerics_each = 0;
  size_t lists_each = 0;
  size_t rows = 0;  // Distinct keys, which are numbered from 0.

  std::vector<float> labels;
  std::vector<float> numerics;
  std::vector<uint32_t> bounds = {0};  // List i has the keys from bounds[i] up to bounds[i + 1].
  std::vector<uint32_t> keys;
  std::vector<float> key_weights;
};

// Of the records whose places in the survey are `chosen`, in that order.
Examples ExamplesOf(const Survey& survey, const Target& target, const Reading& reading,
                    std::span<const uint32_t> chosen);

}  // namespace shoal::cli
