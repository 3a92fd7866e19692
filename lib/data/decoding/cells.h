#pragma once

#include <span>
#include <string>
#include <vector>

#include <functional>
#include "absl/container/flat_hash_set.h"
#include "lib/data/decoding/raw_batch.h"
#include "lib/data/formats/column_reader.h"
#include "lib/data/values/value_arena.h"
#include "lib/data/values/value_reader.h"

namespace shoal {

// Told of each id as it becomes a key. A cross's id is its parts with " x " between them.
using IdObserver = std::function<void(Key key, std::string_view table, std::string_view id)>;

// All features' ids, or only those of the features with keepIds.
enum class Observed { kAll, kKept };

struct CellIndex {
  int column;
  size_t record;
};

// The batch that is being decoded: its cells in the shapes that features want, and a way to refuse
// its records. A cell that cannot take some shape refuses its record, and gives nothing.
class Cells {
 public:
  Cells(const ColumnReader& reader, ValueReader& values, ValueArena& arena, RawBatch& raw)
      : reader_(reader), values_(values), arena_(arena), raw_(raw) {}

  size_t size() const { return raw_.size(); }
  const ColumnReader& reader() const { return reader_; }
  ValueReader& values() { return values_; }
  RawBatch& raw() { return raw_; }

  const Column& column(int column) const { return reader_.batch().columns[column]; }
  const Value& at(CellIndex cell) const { return column(cell.column)[cell.record]; }
  const std::string& name(int column) const { return reader_.dialect().columns(column); }

  // A single value, or a list of no more than one.
  Value One(CellIndex cell) { return at(cell).is_single() ? at(cell) : OneOfList(cell); }

  // A list: the format's own, one that is printed in brackets, or text that `separator` splits.
  // Any other single value is a list of one.
  std::span<const Value> Many(CellIndex cell, const std::string& separator);

  // The cell itself, unless it is text that spells a list or a map.
  Value Unprinted(CellIndex cell);

  // The keys and values of a map, in turn. Text that `separator` splits has pieces like key:value.
  std::span<const Value> Pairs(CellIndex cell, const std::string& separator);

  // False, having refused the record, unless the value is a number that is not missing.
  bool ReadWeight(CellIndex cell, const Value& value, double& weight);

  // The first complaint about a record counts.
  void Refuse(size_t record, const std::string& complaint);
  void Refuse(CellIndex cell, const std::string& complaint);
  void Refuse(CellIndex cell, const Value& value, const std::string& complaint);
  // `otherwise` ends the message, unless a decimal mark explains it.
  void RefuseAsNumber(CellIndex cell, const Value& value, const char* otherwise);

 private:
  Value OneOfList(CellIndex cell);
  void RefuseShape(CellIndex cell);
  void Note(size_t record, const std::string& after_place);

  const ColumnReader& reader_;
  ValueReader& values_;
  ValueArena& arena_;
  RawBatch& raw_;
};

// The values that a feature declares to be missing.
class MissingMarks {
 public:
  MissingMarks(const pb::FeatureSpec& feature, ValueRules rules);

  bool empty() const { return ids_.empty(); }

  // A null in place of any of them.
  Value Apply(const Value& value, ValueReader& values) const {
    return !empty() && ids_.contains(std::string(values.Id(value))) ? Value() : value;
  }

 private:
  absl::flat_hash_set<std::string> ids_;
};

}  // namespace shoal
