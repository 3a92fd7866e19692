#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "lib/data/formats/batch_builder.h"
#include "lib/data/formats/partitions.h"

namespace shoal {

// The columns of a format whose records each name their own. A name finds its column in any letter
// case, unless a record has shown that it is another column's.
class NamedColumns {
 public:
  // Fills in and keeps up `dialect`.
  NamedColumns(const ReadRequest& request, pb::Dialect& dialect);

  ValueRules rules() const { return rules_; }

  // Gives the record the values that its folders have, for its own to replace.
  void BeginRecord(int64_t line, BatchBuilder& builder);

  // The column for a name of the record, or a negative number if it is not wanted. A name that the
  // record has had before spoils it.
  int Take(std::string_view name, BatchBuilder& builder);

  bool IsWanted(const std::string& name) const;
  bool HasWantedField(const std::string& object) const { return parents_.contains(object); }

  // These two are of the present record.
  bool Has(int column) const { return columns_[column].last_record == record_; }
  std::span<const std::string_view> unwanted() const { return unwanted_; }

  bool HasHad(int column, int64_t line) const { return columns_[column].first_line <= line; }

  // Of the names that have been met since the last Forget(). It leaves out an optional column.
  std::vector<pb::AbsentColumn> Absent() const;
  void Forget();

 private:
  struct Name {
    int column;
    bool is_exact;
    uint64_t round;
    std::string_view text;
  };
  struct Wanted {
    int64_t first_line = INT64_MAX;
    uint64_t last_record = 0;   // That had it,
    Name* last_name = nullptr;  // and by which name.
  };

  Name* Meet(std::string_view name);

  pb::Dialect& dialect_;
  const bool everything_;
  const ValueRules rules_;
  absl::flat_hash_map<std::string, int> wanted_;  // By exact name, and in lower case.
  absl::flat_hash_set<std::string> parents_;      // Such as a and a.b, for a.b.c.
  absl::node_hash_map<std::string, Name> met_;
  std::vector<Wanted> columns_;
  std::vector<std::string_view> unwanted_;
  std::map<int, std::string> constants_;
  int optional_ = -1;  // Negative if every column is needed.
  bool has_dropped_names_ = false;
  uint64_t round_ = 0;
  uint64_t record_ = 0;
  int64_t line_ = 0;
};

}  // namespace shoal
