#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/features/decoder.h"

namespace shoal {

// A whole file of any format, record by record.
class RecordStream {
 public:
  // `file` and the request's features must outlive it.
  static absl::StatusOr<RecordStream> Open(FileReader& file, const RowRequest& request,
                                           const pb::ModelSpec& model);

  // As in Decoder.
  void SkipKeys() {
    if (decoder_) decoder_->SkipKeys();
  }

  // Moves to the next record, which may be a bad one. False at the end.
  absl::StatusOr<bool> Next();

  const pb::RawRecord& record() const { return record_; }
  // Why the record is bad, if it is.
  const absl::Status& flaw() const { return flaw_; }

  // For commands, which log. Adds a bad record to `bad`, and fails if that makes too many.
  absl::Status CountIfBad(int64_t& bad) const;
  void LogWarnings() const;

  const RowReader& rows() const { return *rows_; }
  std::string_view LabelText() const { return decoder_->LabelText(rows_->row()); }
  std::string ClassName() { return decoder_->ClassName(rows_->row()); }

 private:
  explicit RecordStream(const RowRequest& request)
      : path_(request.path), data_(&request.features.data()) {}

  std::string path_;
  const pb::DataSpec* data_;

  std::unique_ptr<RowReader> rows_;
  std::optional<Decoder> decoder_;  // Absent if the file has no records.
  pb::RawRecord record_;
  absl::Status flaw_;
};

// OK while `bad` records, of which `flaw` is the last, are no more than the spec allows.
absl::Status CheckBadRecords(int64_t bad, const pb::DataSpec& data, const std::string& flaw);

// For a column that no record of some files has.
std::string DescribeAbsence(const std::string& where, const pb::AbsentColumn& column);

}  // namespace shoal
