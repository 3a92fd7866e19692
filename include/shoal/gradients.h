#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shoal/optimizer.h"
#include "shoal/tensor.h"

namespace shoal {

// The gradients of one batch, by variable. Each has its variable's type.
class Gradients {
 public:
  struct Entry {
    std::string variable;
    std::optional<Ids> ids;  // Absent for all of an indexed variable.
    Tensor values;
    std::optional<Optimizer> optimizer = {};  // In place of the report's.
  };

  // Ids may repeat, and so may a variable. The ps sums them, and then runs the optimizer once.
  void Add(std::string variable, Tensor values) {
    Add({std::move(variable), std::nullopt, std::move(values)});
  }
  void Add(std::string variable, Ids ids, Tensor rows) {
    Add({std::move(variable), std::move(ids), std::move(rows)});
  }
  void Add(Entry entry) { entries_.push_back(std::move(entry)); }

  const std::vector<Entry>& entries() const { return entries_; }

  // All that a variable has here as one entry, with distinct ids in order of first use.
  absl::StatusOr<Entry> SumOf(const std::string& variable) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace shoal
