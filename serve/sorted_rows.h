#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "serve/saved_model.h"

namespace shoal {

// Each key of a table with its weights, which stay where they are. `Number` is how the keys are
// read and ordered: with a sign or without.
template <typename Number>
using SortedRows = std::vector<std::pair<Number, const float*>>;

inline size_t CountRows(const SavedModel& model, int table) {
  size_t rows = 0;
  for (const Partition& partition : model.partitions()) rows += partition.table(table).size();
  return rows;
}

template <typename Number>
SortedRows<Number> SortRows(const SavedModel& model, int index) {
  SortedRows<Number> rows;
  rows.reserve(CountRows(model, index));
  for (const Partition& partition : model.partitions()) {
    const Table& table = partition.table(index);
    for (Table::Row row = 0; row < table.size(); ++row)
      rows.emplace_back(static_cast<Number>(table.KeyAt(row)), table.Read(row));
  }
  std::ranges::sort(rows);
  return rows;
}

}  // namespace shoal
