#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "lib/data/features/features.h"
#include "lib/data/statistics/moments.h"

namespace shoal {

// The training or the evaluation files of an index, seen as one sequence of records.
class Dataset {
 public:
  // `index` must outlive this.
  Dataset(const pb::DataIndex& index, bool for_evaluation);

  int64_t records() const { return first_ordinals_.back(); }

  // Adds the spans that hold the records [begin, end).
  void AppendSpans(int64_t begin, int64_t end, pb::TaskData& task) const;

  // Merged file by file, in order.
  pb::Statistics Statistics(const Features& features) const;

  // libsvm and libffm: one more than the highest field.
  int Fields() const;

  // multiclass: adds how many records have each label, by KeyOfClass().
  using ClassCounts = std::map<Key, std::pair<std::string, int64_t>>;
  void CountClasses(ValueRules rules, ClassCounts& counts) const;

  // An error if no record has some column, or none is good.
  absl::Status CheckColumns(const std::string& field) const;

  // For a binary task: an error, showing the labels found, unless both classes occur.
  absl::Status CheckBothClasses(const std::string& field) const;

 private:
  Moments LabelMoments() const;

  std::vector<const pb::FileIndex*> files_;
  std::vector<int64_t> first_ordinals_;  // By file, and then the total.
};

// Such as "a.csv lines 1-257, b.csv lines 513-769".
std::string DescribeLines(const pb::TaskData& task);

}  // namespace shoal
