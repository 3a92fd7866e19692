#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/data/formats/named_columns.h"

namespace shoal {

// The records of one request after another: a JSON object, a list of them, or one on each line.
// For libsvm and libffm a record has the lists `index`, `value` and `field`, side by side.
class JsonRecords final : public RecordwiseReader {
 public:
  // `needs_fields` is for a model of libffm.
  JsonRecords(const Features& features, bool needs_fields);

  // `body` is UTF-8, unless a byte-order mark says otherwise.
  absl::Status Begin(std::string_view body);

  std::vector<pb::AbsentColumn> AbsentColumns() const override { return columns_.Absent(); }

 private:
  absl::StatusOr<bool> ReadRecord() override;
  void SkipSpaces();
  bool Skip(char sign);
  absl::StatusOr<bool> FindRecord();
  absl::StatusOr<std::string_view> TakeRecord();
  absl::Status CompleteSparseRecord();

  const bool is_sparse_;
  const bool needs_fields_;
  NamedColumns columns_;
  std::string text_;
  std::string_view rest_;  // Of `text_`.
  bool in_list_ = false;
};

}  // namespace shoal
