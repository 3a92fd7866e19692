#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "serve/saved_model.h"

namespace shoal {

// A variable of a saved model, read piece by piece from where it lies.
struct ExportedVariable {
  // Takes one row with its key or, where there are no keys, any number of whole rows.
  using Take = std::function<absl::Status(Id key, std::string_view values)>;

  size_t bytes() const;
  nlohmann::ordered_json Describe() const;

  std::string name;
  Type type = Type::kFloat32;
  Shape shape;
  int key_halves = 0;  // The 64-bit numbers in each row's key.
  std::string table;   // Whose keys those are. A program's variable is its own table.
  std::function<absl::Status(const Take&)> read;  // The keys rise, as numbers with a sign.
};

// In the order of `shoal inspect`. `model` must outlive them.
std::vector<ExportedVariable> VariablesToExport(const SavedModel& model);

}  // namespace shoal
