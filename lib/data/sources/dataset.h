#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "lib/data/features/features.h"
#include "lib/data/statistics/moments.h"

namespace shoal {

// The records of an index to train on, or those to evaluate on, seen as one sequence. It knows
// which of them spec.data.holdout takes, but not which spec.data.evalFraction does.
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

  // As in FileIndex.
  int64_t Negatives() const;

  // For a multiclass label: adds how many records have each class, by KeyOfClass().
  using ClassCounts = std::map<Key, std::pair<std::string, int64_t>>;
  void CountClasses(ValueRules rules, int label, ClassCounts& counts) const;

  // An error if no record has some column, or some label, or if a binary one has one class only.
  absl::Status Check(const std::string& field, const Features& features) const;

 private:
  // How many of a file's records before a mark are this set's. The end counts as one more mark.
  int64_t CountBefore(const pb::FileIndex& file, int mark) const;
  Moments LabelMoments(int label) const;
  bool IsLabelledOnlyAfter(int label, int given) const;
  absl::Status CheckBothClasses(const std::string& field, const Features& features,
                                int label) const;

  bool for_evaluation_;
  std::vector<const pb::FileIndex*> files_;
  std::vector<int64_t> first_ordinals_;  // By file, and then the total.
};

// Such as "a.csv lines 1-257, b.csv lines 513-769".
std::string DescribeLines(const pb::TaskData& task);

}  // namespace shoal
