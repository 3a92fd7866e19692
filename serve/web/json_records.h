#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/data/formats/named_columns.h"

namespace shoal {

// The records of one request after another: a JSON object, a list of them, or one on each line.
// For libsvm and libffm a record has the lists `index`, `value` and `field`, side by side.
//
// A model would make some prediction of any record, so those that cannot be meant are refused here.
class JsonRecords final : public RecordwiseReader {
 public:
  JsonRecords(const Features& features, const pb::Statistics& statistics);

  // Of a retrieval model, a query has no columns of the candidate.
  enum class Kind { kWhole, kQuery };

  // `text` is UTF-8, and must outlive the reading.
  absl::Status Begin(std::string_view text, Kind kind = Kind::kWhole);

  // Call it right after Begin(). Each record then has the fields of this object that it lacks.
  absl::Status SetContext(std::string_view object);
  bool has_context() const { return !context_.empty(); }

 private:
  struct SharedCell {
    int column;
    Value value;
  };

  absl::StatusOr<bool> ReadRecord() override;
  absl::StatusOr<bool> FindRecord();
  absl::Status CompleteSparseRecord();
  absl::Status CheckSingles();
  // A field that is left out is a missing value, and one that is unknown is passed over. Both at
  // once are most likely one misspelt name.
  absl::Status CheckNames() const;
  void AddUnknown(std::vector<std::string>& names) const;

  const bool is_sparse_;
  const bool needs_fields_;
  NamedColumns columns_;
  // The columns of the features, those of a query, and those that held single values in training.
  std::vector<int> of_features_;
  std::vector<int> of_query_;
  std::vector<int> singles_;
  absl::flat_hash_set<std::string>
      known_;  // All that the job names, such as labels, in lower case.

  // Of the request.
  std::string_view rest_;
  Kind kind_ = Kind::kWhole;
  bool in_list_ = false;
  std::vector<SharedCell> context_;
  std::vector<std::string> unknown_in_context_;
  ValueArena context_arena_;
};

}  // namespace shoal
