#pragma once

#include <optional>
#include <vector>

#include "lib/data/decoding/cells.h"
#include "lib/data/decoding/column_lookup.h"

namespace shoal {

// The time from which spec.data.holdout takes records, if it goes by time.
absl::StatusOr<std::optional<UnixMicros>> HoldoutTimeOf(const pb::DataSpec& data);

// Reads what sorts records rather than describes them: their group or candidate, their segments,
// and whether spec.data.holdout takes them.
class TagDecoder {
 public:
  TagDecoder(const Features& features, Labels labels, std::optional<UnixMicros> holdout_time,
             ColumnLookup& find);

  size_t tags() const { return columns_.size(); }

  void Decode(Cells& cells) const;

 private:
  Key ReadFirst(Cells& cells, CellIndex cell) const;
  bool IsHeldOut(Cells& cells, CellIndex cell) const;

  std::vector<int> columns_;           // The first may be negative.
  std::vector<MissingMarks> missing_;  // By column.
  bool is_retrieval_;
  bool skips_missing_;
  int holdout_column_;  // Negative if there is none to read.
  MissingMarks holdout_missing_;
  std::optional<UnixMicros> holdout_time_;
  double holdout_share_;
  uint64_t holdout_seed_;
};

}  // namespace shoal
