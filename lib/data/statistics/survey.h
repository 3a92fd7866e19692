#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/features/features.h"
#include "lib/data/statistics/surveyed_column.h"
#include "lib/io/file_system.h"

// A look at data of which nothing is known but its label, for `shoal init`.
namespace shoal {

struct Survey {
  // One value of the label, in any letter case.
  struct Class {
    std::string name;
    double number = 0;  // NaN if it is none.
    std::optional<bool> is_yes;
    int64_t records = 0;
  };

  int64_t records() const { return std::ssize(labels); }

  bool saw_all = true;           // Or else there are more records.
  int64_t records_met = 0;       // Counting those that the sample passed over.
  int64_t unlabelled = 0;        // They are left out.
  bool is_sparse = false;        // libsvm or libffm.
  std::string label;             // As the file spells it.
  std::vector<Class> classes;    // In the order in which they were met.
  std::vector<uint32_t> labels;  // By record: a place in `classes`.
  // All but the label. For libsvm and libffm, the fields.
  std::vector<SurveyedColumn> columns;
};

// `data` has the label's column and no features, or nothing at all for libsvm and libffm. Reads the
// first records of each file.
absl::StatusOr<Survey> SurveyFiles(FileSystem& files, std::span<const pb::DataFile> listed,
                                   const pb::DataSpec& data);

}  // namespace shoal
