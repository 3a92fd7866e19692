#pragma once

#include "absl/status/statusor.h"
#include "cli/init/recipe.h"
#include "cli/init/target.h"
#include "lib/data/statistics/survey.h"

namespace shoal::cli {

struct Choice {
  Recipe recipe;
  int best_epoch = 1;
  int trials = 0;
};

// Begins with a linear model of the plainest features, and keeps each richer recipe that does
// clearly better on held-out records. The survey must have a column that is of use. If a `model`
// is given, the choice has that type however well the others do. Retrieval has no trials.
absl::StatusOr<Choice> SearchRecipes(const Survey& survey, const Target& target,
                                     std::optional<pb::ModelSpec::Type> model);

}  // namespace shoal::cli
