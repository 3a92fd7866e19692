#include "lib/model/layers/tables.h"

#include <algorithm>

namespace shoal {

Tables::Tables(const ModelSettings& settings, size_t dim, size_t first_order, float radius)
    : tables_{{"ids", dim, first_order}}, table_of_(settings.id_features), radius_(radius) {
  for (const auto& [name, width, is_frozen] : settings.tables) {
    for (size_t feature = 0; feature < std::min(features(), settings.ids.size()); ++feature) {
      if (settings.ids[feature].table == name)
        table_of_[feature] = static_cast<int>(tables_.size());
    }
    tables_.push_back({StoredNameOf(name), width, first_order, is_frozen});
  }
}

std::vector<Layout::Table> Tables::Declare() const {
  std::vector<Layout::Table> declared;
  for (const auto& [name, dim, first_order, is_frozen] : tables_) {
    std::vector<Weights>& row = declared.emplace_back(Layout::Table{name}).row;
    if (dim > 0) {
      row.push_back({"embeddings",
                     {static_cast<int64_t>(dim)},
                     is_frozen ? Part::kFrozen : Part::kEmbeddings,
                     is_frozen ? 0 : radius_});
    }
    if (first_order > 0)
      row.push_back({"weights", {static_cast<int64_t>(first_order)}, Part::kWide});
  }
  return declared;
}

template <typename Visit>
void Tables::ForEachKey(const Batch& batch, Visit visit) const {
  for (size_t record = 0, list = 0; record < batch.weights.size(); ++record) {
    for (const int table : table_of_)
      ForEachKeyIn(batch.ids, list++, [&](size_t key, float /*weight*/) { visit(key, table); });
  }
}

std::span<const Key> Tables::Uses(const Batch& batch, int table) {
  if (tables_.size() == 1) return batch.ids.keys;
  uses_.clear();
  ForEachKey(batch, [&](size_t key, int own) {
    if (own == table) uses_.push_back(batch.ids.keys[key]);
  });
  return uses_;
}

void Tables::Locate(const Batch& batch, const Parameters& weights) {
  rows_ = weights.rows_used[0];
  if (tables_.size() == 1) return;
  merged_rows_.resize(batch.ids.keys.size());
  std::vector<size_t> next(tables_.size());
  ForEachKey(batch,
             [&](size_t key, int own) { merged_rows_[key] = weights.rows_used[own][next[own]++]; });
  rows_ = merged_rows_;
}

}  // namespace shoal
