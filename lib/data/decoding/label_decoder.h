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
  // `features` must outlive it.
  LabelDecoder(const Features& features, Labels labels, ColumnLookup& find);

  void Decode(Cells& cells);

  // Only if labels are read.
  int column(size_t label) const { return sources_[label].column; }

 private:
  struct Source {
    const Features::Label* label;
    int column;
    std::vector<std::string> positive;  // As ids.
    absl::flat_hash_set<Key> class_keys;
  };

  void ReadWeight(Cells& cells, size_t record);
  void ReadColumn(Cells& cells, size_t label) const;
  void CheckHeads(Cells& cells, size_t record) const;
  bool IsPresent(Cells& cells, CellIndex cell, const Value& label, const Source& source) const;
  static Key ReadClass(Cells& cells, CellIndex cell, const Value& label, const Source& source);
  static float ReadNumber(Cells& cells, CellIndex cell, const Value& label);
  float ReadChance(Cells& cells, CellIndex cell, const Value& label, const Source& source) const;
  static float ReadPositive(Cells& cells, CellIndex cell, const Value& label, const Source& source);
  static void RefuseIfHeader(Cells& cells, CellIndex cell);

  bool has_heads_;
  bool has_classes_ = false;
  bool skips_missing_;
  bool is_sparse_;
  std::vector<Source> sources_;

  int weight_ = -1;  // Negative if there is none to read.
  bool weight_is_optional_ = false;
  // Where each record names its own columns, a file lacks the weights until a record has one.
  bool went_without_weights_ = false;
};

}  // namespace shoal
