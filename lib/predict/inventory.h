#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/predict/saved_model.h"

namespace shoal {

// What a saved model holds.
struct Inventory {
  struct Variable {
    std::string name;
    std::vector<int64_t> shape;
    std::optional<int64_t> rows;  // For a table's variable, whose shape begins with it.
  };

  std::vector<Variable> variables;  // By name.
  int64_t rows = 0;
  int64_t weights = 0;

  // SHA-256, in hex, of each variable in name order: its name and a zero byte, then its float32
  // values. A table's rows go in key order, each after its 8-byte key. All is little-endian.
  std::string digest;
};

Inventory TakeInventory(const SavedModel& model);

}  // namespace shoal
