#pragma once

#include <optional>
#include <string>
#include <vector>

#include "serve/saved_model.h"

namespace shoal {

// What a saved model holds.
struct Inventory {
  struct Variable {
    std::string name;
    std::vector<int64_t> shape;
    std::optional<int64_t> rows;  // For a table's variable, whose shape begins with it.
    Type type = Type::kFloat32;
  };

  std::vector<Variable> variables;  // By name, and then a program's own by name.
  int64_t rows = 0;
  int64_t weights = 0;

  // SHA-256, in hex. docs/checkpoints.md says of what.
  std::string digest;
};

Inventory TakeInventory(const SavedModel& model);

}  // namespace shoal
