#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "lib/data/values/value.h"

namespace shoal {

// Limits, well above real use. docs/data.md repeats them.
inline constexpr size_t kLongestRecord = 16 << 20;
inline constexpr size_t kMostColumns = 100'000;
inline constexpr size_t kLongestList = 100'000;
inline constexpr size_t kDeepestNesting = 64;

inline constexpr size_t kLargestBatch = 256;  // In records.

// So many that a batch stays in the CPU's nearest cache.
inline size_t RecordsPerBatch(size_t columns) {
  constexpr size_t kCells = 2048;
  return std::clamp<size_t>(kCells / std::max<size_t>(columns, 1), 1, kLargestBatch);
}

struct Position {
  int64_t offset = 0;
  int64_t line = 1;  // Or the record's number, where there are no lines.
};

// A view of one value in each record. The stride lets a reader of text keep them record by record,
// and a stride of 0 makes a constant.
class Column {
 public:
  Column(const Value* first, size_t stride) : first_(first), stride_(stride) {}

  const Value& operator[](size_t record) const { return first_[record * stride_]; }
  bool is_constant() const { return stride_ == 0; }

 private:
  const Value* first_;
  size_t stride_;
};

// Consecutive records of a file. It is what every format is read as.
struct ColumnBatch {
  size_t size() const { return positions.size(); }

  std::vector<Column> columns;  // As the reader's dialect names them.
  std::vector<Position> positions;
  // By record: its place, and why it is no good. The records round it are unharmed.
  std::map<size_t, std::string> flaws;
};

}  // namespace shoal
