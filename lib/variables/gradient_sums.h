#pragma once

#include <functional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "lib/variables/variable_shape.h"

namespace shoal {

// The gradients of one step for a program's variable, added up row by row. The sums are doubles,
// whatever the variable's type, and are kept by block so that a dense gradient needs few look-ups.
class GradientSums {
 public:
  explicit GradientSums(const VariableShape& shape) : shape_(shape) {}

  void Add(const pb::Change& gradient, int64_t divisor);

  // For each run of rows that have a gradient.
  void ForEach(
      const std::function<void(const VariableShape::Place&, std::span<const double>)>& visit) const;

 private:
  const VariableShape shape_;
  absl::flat_hash_map<Id, size_t> positions_;
  std::vector<Id> blocks_;
  std::vector<bool> touched_;  // By block and row.
  std::vector<double> sums_;
};

}  // namespace shoal
