#include "worker/crowding.h"

#include <algorithm>
#include <cmath>

namespace shoal {

CrowdingMeter::CrowdingMeter(const pb::ModelLayout& layout) {
  const auto is_embedding = [](const pb::Variable& variable) {
    return variable.part() != pb::Variable::WIDE;
  };
  for (int t = 0; t < layout.tables_size(); ++t) {
    if (std::ranges::any_of(layout.tables(t).variables(), is_embedding))
      embedding_tables_.push_back(t);
  }
}

float CrowdingMeter::Measure(const Batch& batch, const Parameters& weights) {
  double sum = 0;
  for (const int table : embedding_tables_) {
    const std::span<const uint32_t> rows = weights.rows_used[table];
    if (rows.empty()) continue;
    uses_.assign(std::ranges::max(rows) + 1, 0);
    for (const uint32_t row : rows) ++uses_[row];
    if (rows.size() == batch.ids.weights.size()) {
      // An id in a list counts by its share of the list.
      for (size_t i = 0; i < rows.size(); ++i)
        sum += std::abs(batch.ids.weights[i]) * std::sqrt(static_cast<float>(uses_[rows[i]]));
    } else {
      for (const uint32_t uses : uses_) sum += uses == 1 ? 1 : uses * std::sqrt(uses);
    }
  }
  return static_cast<float>(sum / std::max(1, batch.size()));
}

}  // namespace shoal
