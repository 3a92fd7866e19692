#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lib/data/statistics/column_sample.h"
#include "proto/spec.pb.h"

namespace shoal {

// What a column seems to hold.
struct SurveyedColumn {
  enum class Kind {
    kAmounts,
    kLikelyIds,  // Whole numbers, which could be amounts after all.
    kIds,
    kUseless
  };

  ColumnSample sample;
  Kind kind = Kind::kIds;
  // If it is set, this is a map, one element of a vector, or one part of a time.
  std::optional<pb::FeatureSpec::Type> feature_type;
  pb::FeatureSpec::TimePart part = pb::FeatureSpec::age;
  std::vector<std::string> missing;  // Odd cells among its numbers or times.
  std::string remark;                // Why it is useless, or why numbers are taken for ids.
  std::string separator;             // Of a list in a cell of text.
  int64_t distinct = 0;
  bool has_long_tail = false;
  bool recurs = false;  // It has whole numbers, each often enough to learn a row for.
};

// A vector gives an entry for each element, and a time one for each part. `labels` has a number for
// each record. If there are more records than these, a number need not have recurred so often.
std::vector<SurveyedColumn> JudgeColumn(ColumnSample sample, const std::vector<double>& labels,
                                        bool saw_all);

}  // namespace shoal
