#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/data/features/batch.h"
#include "lib/evaluation/evaluator.h"

// A feature's importance is what a model loses when that feature is shuffled among the records.
namespace shoal {

// All that a model is given of one column, such as a number and its bucket, or all of a vector. A
// cross is a feature of its own.
struct ShuffledFeature {
  // Adds a record to `batch`, with this feature taken from the record `donor`.
  void AddMixed(const Records& records, size_t record, size_t donor, Records& batch) const;

  std::string name;
  std::vector<bool> is_own_list;
  std::vector<bool> is_own_number;
};

std::vector<ShuffledFeature> FeaturesToShuffle(const EvaluatedModel& model);

// From an evaluation of the records as they are, and one with the feature shuffled.
pb::Importance ImportanceOf(const pb::JobSpec& spec, const std::string& feature,
                            const pb::Evaluation& plain, const pb::Evaluation& shuffled);

}  // namespace shoal
