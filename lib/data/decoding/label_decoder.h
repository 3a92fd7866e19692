#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "lib/data/decoding/cells.h"
#include "lib/data/decoding/column_lookup.h"

namespace shoal {

// Reads records' labels and weights.
class LabelDecoder {
 public:
  LabelDecoder(const Features& features, const pb::ModelSpec& model, Labels labels,
               ColumnLookup& find);

  void Decode(Cells& cells);

  // That of the first label. Negative if labels are not read.
  int column() const { return columns_.empty() ? -1 : columns_[0]; }

 private:
  void ReadWeight(Cells& cells, size_t record);
  bool IsPresent(Cells& cells, CellIndex cell, const Value& label) const;
  void ReadClass(Cells& cells, CellIndex cell, const Value& label) const;
  float ReadNumber(Cells& cells, CellIndex cell, const Value& label) const;
  float ReadChance(Cells& cells, CellIndex cell, const Value& label) const;
  float ReadPositive(Cells& cells, CellIndex cell, const Value& label) const;
  bool IsPositive(std::string_view id) const;
  void RefuseIfHeader(Cells& cells, CellIndex cell) const;

  pb::ModelSpec::Task task_;
  bool skips_missing_;
  bool is_sparse_;
  std::vector<int> columns_;
  std::vector<std::string> positive_;
  std::vector<std::string> classes_;  // Empty if any label is one.
  absl::flat_hash_set<Key> class_keys_;

  int weight_ = -1;  // Negative if there is none to read.
  bool weight_is_optional_ = false;
  // Where each record names its own columns, a file lacks the weights until a record has one.
  bool went_without_weights_ = false;
};

}  // namespace shoal
