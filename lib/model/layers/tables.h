#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/data/features/batch.h"
#include "shoal/model.h"

namespace shoal {

// The stored table that holds one of `spec.model.tables`.
inline std::string StoredNameOf(const std::string& table) { return "table/" + table; }

// A built-in model's tables, and where a batch's keys have their rows. Each of `spec.model.tables`
// is stored by itself. All other ids share the table "ids", in which their keys keep them apart. A
// row is an embedding, and then any first-order weights.
class Tables {
 public:
  struct Table {
    size_t width() const { return dim + first_order; }

    std::string name;
    size_t dim;
    size_t first_order;
    bool is_frozen = false;
  };

  // An embedding of `dim` starts within `radius`. Both may be 0.
  Tables(const ModelSettings& settings, size_t dim, size_t first_order, float radius);

  const std::vector<Table>& all() const { return tables_; }
  size_t features() const { return table_of_.size(); }
  int IndexOf(int feature) const { return table_of_[feature]; }
  const Table& Of(int feature) const { return tables_[table_of_[feature]]; }

  std::vector<Layout::Table> Declare() const;

  // As in Model.
  std::span<const Key> Uses(const Batch& batch, int table);

  // Call it for each batch, before ForEachRow().
  void Locate(const Batch& batch, const Parameters& weights);

  // Calls visit(where the row begins in its table's values, its weight) for a record's feature.
  template <typename Visit>
  void ForEachRow(const Batch& batch, size_t record, int feature, Visit visit) const {
    const size_t width = Of(feature).width();
    ForEachKeyIn(batch.ids, record * features() + feature,
                 [&](size_t key, float weight) { visit(rows_[key] * width, weight); });
  }

 private:
  // Calls visit(place of the key, its table) for all keys, in order.
  template <typename Visit>
  void ForEachKey(const Batch& batch, Visit visit) const;

  std::vector<Table> tables_;
  std::vector<int> table_of_;  // By feature.
  float radius_;
  std::span<const uint32_t> rows_;  // By key.
  std::vector<uint32_t> merged_rows_;
  std::vector<Key> uses_;
};

}  // namespace shoal
