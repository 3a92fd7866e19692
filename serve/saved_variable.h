#pragma once

#include <string>

#include "serve/saved_model.h"

namespace shoal {

// All of a program's variable, or of one of its slots, gathered from a saved model's partitions.
struct SavedVariable {
  Ids keys;       // Rising. Empty for an indexed variable.
  Tensor values;  // A row for each key or index.
};

// By name, those that the model holds.
std::map<std::string, pb::VariableFacts> VariablesOf(const SavedModel& model);

SavedVariable Gather(const SavedModel& model, const pb::VariableFacts& facts,
                     const std::string& slot = "");

// The same, piece by piece. A block is one row of a hashed variable, or a run of rows. They rise.
Ids BlocksOf(const SavedModel& model, const pb::VariableFacts& facts);
absl::Status ReadBlocks(const SavedModel& model, const pb::VariableFacts& facts,
                        const std::string& slot,
                        const std::function<absl::Status(Id, std::string_view)>& take);

}  // namespace shoal
