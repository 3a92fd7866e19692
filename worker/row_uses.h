#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "shoal/model.h"

namespace shoal {

// How often a batch uses each of its rows. A table is counted only when it is first asked for,
// since many jobs need no counts at all.
class RowUses {
 public:
  // `weights` must outlive it.
  explicit RowUses(const Parameters& weights) : weights_(weights) {}

  // Call it when the weights have become those of another batch.
  void Reset() {
    for (std::vector<uint32_t>& counts : counts_) counts.clear();
  }

  // The row of each use.
  std::span<const uint32_t> RowsIn(int table) const { return weights_.rows_used[table]; }

  // The uses of each row.
  const std::vector<uint32_t>& CountsIn(int table) {
    counts_.resize(weights_.rows_used.size());
    std::vector<uint32_t>& counts = counts_[table];
    if (const std::span<const uint32_t> rows = RowsIn(table); counts.empty() && !rows.empty()) {
      counts.resize(std::ranges::max(rows) + 1);
      for (const uint32_t row : rows) ++counts[row];
    }
    return counts;
  }

 private:
  const Parameters& weights_;
  std::vector<std::vector<uint32_t>> counts_;  // By table.
};

}  // namespace shoal
