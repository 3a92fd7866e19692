#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "lib/data/formats/rows.h"

namespace shoal {

// Writes a row of typed values as text. A column that is not begun is missing.
class RowBuilder {
 public:
  void Clear();

  // The values that follow are this column's: one, or a list.
  void Begin(int column, bool is_list);
  bool Has(int column) const {
    return static_cast<size_t>(column) < cells_.size() && cells_[column].begun;
  }

  void Add(std::string_view text);
  void AddBytes(std::string_view bytes);  // They need not be text.
  void Add(int64_t number);
  void Add(uint64_t number);
  void Add(float number);
  void Add(double number);

  // The list holds lists or objects.
  void MarkNested() { nested_.push_back(current_); }

  // The first one counts.
  void Spoil(std::string flaw);

  Row Finish(size_t columns);

 private:
  struct Cell {
    bool begun = false;
    bool is_list = false;
    size_t first = 0;
    size_t count = 0;
  };

  template <typename Number>
  void AddNumber(Number number);

  std::vector<Cell> cells_;
  size_t current_ = 0;
  std::string text_;
  std::vector<size_t> ends_;  // In `text_`, by value.
  std::vector<size_t> nested_;
  std::string flaw_;

  std::vector<std::string_view> values_;
  std::vector<std::string_view> fields_;
  std::vector<Row::List> lists_;
};

// The columns of a format whose records each name their own.
class NamedColumns {
 public:
  // Fills in and keeps up `dialect`.
  NamedColumns(const RowRequest& request, pb::Dialect& dialect);

  // Negative if it is not wanted.
  int Find(std::string_view name);
  bool IsWanted(const std::string& name) const;

  bool HasHad(int column) const { return had_.contains(column); }

  // Of the names that have been met since the last Forget(). It leaves out an optional column.
  std::vector<pb::AbsentColumn> Absent() const;
  void Forget();

 private:
  struct Met {
    int column;
    uint64_t round;
  };

  pb::Dialect& dialect_;
  const bool everything_;
  absl::flat_hash_map<std::string, int> wanted_;  // By exact name, and in lower case.
  absl::flat_hash_map<std::string, Met> met_;
  absl::flat_hash_set<int> had_;
  int optional_ = -1;  // Negative if every column is needed.
  uint64_t round_ = 0;
};

}  // namespace shoal
