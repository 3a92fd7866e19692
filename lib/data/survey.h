#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/features.h"
#include "lib/io/file_system.h"

// A look at data of which nothing is known but its label, for `shoal init`.
namespace shoal {

struct SurveyedColumn {
  enum class Kind { kNumbers, kLongTailed, kIds, kUseless };

  std::string name;
  Kind kind = Kind::kIds;
  std::string remark;     // Why it is useless, or why numbers are taken for ids.
  std::string separator;  // Of a list in a cell of text.
  int64_t distinct = 0;
};

struct Survey {
  int64_t records = 0;
  bool saw_all = true;                     // Or else there are more.
  std::string label;                       // As the file spells it.
  std::map<std::string, int64_t> classes;  // The records of each label, unless there are many.
  bool has_more_classes = false;
  bool label_is_yes_or_no = true;
  bool label_is_numeric = true;
  double label_deviation = 0;
  std::vector<SurveyedColumn> columns;  // All but the label.
};

// `data` has the label's column and no features, or nothing at all for libsvm and libffm. Reads the
// first records of each file.
absl::StatusOr<Survey> SurveyFiles(FileSystem& files, std::span<const pb::DataFile> listed,
                                   const pb::DataSpec& data);

}  // namespace shoal
