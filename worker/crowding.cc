#include "worker/crowding.h"

#include <algorithm>
#include <cmath>

#include "lib/spec/spec.h"

namespace shoal {

// Embeddings that reach the score only through layers move it less, since those are damped too.
// Damped in full, they would stay too small for the layers to learn anything from them.
CrowdingMeter::CrowdingMeter(const pb::ModelSpec& model, const pb::ModelLayout& layout)
    : share_(HasHiddenLayers(model) && model.type() != pb::ModelSpec::deepfm ? 0.25F : 1) {
  const auto is_embedding = [](const pb::Variable& variable) {
    return variable.part() != pb::Variable::WIDE && variable.part() != pb::Variable::FROZEN;
  };
  for (int t = 0; t < layout.tables_size(); ++t) {
    if (std::ranges::any_of(layout.tables(t).variables(), is_embedding))
      embedding_tables_.push_back(t);
  }
}

float CrowdingMeter::Measure(const Batch& batch, RowUses& uses) const {
  double sum = 0;
  for (const int table : embedding_tables_) {
    const std::span<const uint32_t> rows = uses.RowsIn(table);
    const std::vector<uint32_t>& counts = uses.CountsIn(table);
    if (rows.size() == batch.ids.weights.size()) {
      // An id in a list counts by its share of the list.
      for (size_t i = 0; i < rows.size(); ++i)
        sum += std::abs(batch.ids.weights[i]) * std::sqrt(static_cast<float>(counts[rows[i]]));
    } else {
      for (const uint32_t count : counts) sum += count * std::sqrt(count);
    }
  }
  return share_ * static_cast<float>(sum / std::max(1, batch.size()));
}

}  // namespace shoal
