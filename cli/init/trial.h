#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "cli/init/examples.h"
#include "cli/init/recipe.h"

namespace shoal::cli {

// How many epochs without a gain to sit through, if the best one is `best_epoch`.
int PatienceFor(const Recipe& recipe, int best_epoch);

// How a recipe did at its best epoch, on records that it was not trained on.
struct Trial {
  Recipe recipe;
  int epochs = 1;
  double loss = 0;
  // Of each of those records. They are the same ones for all examples of one size.
  std::vector<double> losses;
};

// Trains in this process as one worker would, with a fifth of the examples held out. Few examples
// are cross-validated. The same arguments give the same result.
absl::StatusOr<Trial> RunTrial(const Examples& examples, const Recipe& recipe);

}  // namespace shoal::cli
