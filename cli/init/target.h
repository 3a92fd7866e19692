#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/statistics/survey.h"
#include "proto/spec.pb.h"

namespace shoal::cli {

// What a job is to learn from the label.
struct Target {
  pb::ModelSpec::Task task = pb::ModelSpec::binary;
  std::string why_task;  // Empty if the user chose it.

  // binary: the class whose chance is predicted, why that one, and one of the others.
  std::string positive;
  std::string why_positive;
  std::string negative;
  bool needs_positive = false;  // A job would not know it unless the manifest names it.

  bool has_chances = false;  // Then it has no classes.

  std::vector<double> labels;  // By record: from 0 to 1, a class's number, or the value.
  size_t outputs = 1;
};

// Guesses the task, unless it is given, and the positive class. Fails if the labels do not suit it.
absl::StatusOr<Target> ChooseTarget(const Survey& survey, std::optional<pb::ModelSpec::Task> task);

}  // namespace shoal::cli
