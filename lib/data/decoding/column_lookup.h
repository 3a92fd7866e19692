#pragma once

#include <string>

#include "lib/data/formats/column_reader.h"

namespace shoal {

// Finds the columns that a decoder reads, and keeps the first error for its maker to check.
class ColumnLookup {
 public:
  explicit ColumnLookup(const pb::Dialect& dialect) : finder_(dialect) {}

  // Negative for an empty name, and after an error.
  int operator()(const std::string& name) {
    if (name.empty() || !status_.ok()) return -1;
    const absl::StatusOr<int> found = finder_.Find(name);
    status_ = found.status();
    return found.value_or(-1);
  }

  bool Has(const std::string& name) const { return finder_.Has(name); }
  const absl::Status& status() const { return status_; }

 private:
  ColumnFinder finder_;
  absl::Status status_;
};

}  // namespace shoal
