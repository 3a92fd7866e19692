#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/checkpoint/feature_match.h"
#include "lib/model/layout.h"

namespace shoal {

// Where one of a job's variables gets its first values, in the model that the job starts from.
struct VariableMatch {
  enum class Outcome {
    kCarried,
    kLacking,
    kOtherShape,
    kOtherFeatures,  // It has none of the source's inputs, or none of its outputs.
  };

  // Whether every value comes from the same position.
  bool is_whole() const { return rows.empty(); }

  // The position in `from` of a value of `to`, unless that is of a new input or output.
  std::optional<size_t> SourceOf(size_t value) const;

  std::string name;
  Outcome outcome = Outcome::kLacking;
  VariablePlace from{};  // Unset if it is missing.
  VariablePlace to{};
  // Unless it is whole: the source's row for each row, or kUnmatched. Likewise its columns.
  std::vector<int> rows;
  std::vector<int> columns;
  size_t source_columns = 1;
};

// One for each variable of the blueprint, and they point into both layouts. The variables of a
// built-in model follow their features and outputs. Those of a user's model are opaque, so they go
// whole.
std::vector<VariableMatch> MatchVariables(const pb::CommitRecord& source, const pb::JobSpec& spec,
                                          const pb::Blueprint& blueprint,
                                          const FeatureMatch& features);

}  // namespace shoal
