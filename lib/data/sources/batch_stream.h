#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "lib/data/decoding/decoder.h"
#include "lib/io/file_system.h"

namespace shoal {

// A whole file of any format, as decoded batches.
class BatchStream {
 public:
  // `file` and the request's features must outlive it.
  static absl::StatusOr<BatchStream> Open(FileReader& file, const ReadRequest& request);
  static absl::StatusOr<BatchStream> Of(std::unique_ptr<ColumnReader> reader,
                                        const ReadRequest& request);

  // As in Decoder.
  void SkipKeys() {
    if (decoder_) decoder_->SkipKeys();
  }
  void ObserveIds(const IdObserver& observer, Observed which) {
    if (decoder_) decoder_->ObserveIds(observer, which);
  }

  // As in ColumnReader. Some of its records may be bad.
  absl::StatusOr<bool> Next(size_t most = kLargestBatch);
  const RawBatch& batch() const { return *batch_; }

  // For commands, which log. Adds the batch's bad records to `bad`, and fails if that is too many.
  absl::Status CountBad(int64_t& bad) const;
  void LogWarnings() const;

  const ColumnReader& reader() const { return *reader_; }
  ColumnReader& reader() { return *reader_; }
  std::string LabelText(size_t record) const { return decoder_->LabelText(*reader_, record, 0); }
  std::string ClassName(size_t record, size_t label) {
    return decoder_->ClassName(*reader_, record, label);
  }

 private:
  explicit BatchStream(const ReadRequest& request)
      : path_(request.path), data_(&request.features.data()) {}

  std::string path_;
  const pb::DataSpec* data_;

  std::unique_ptr<ColumnReader> reader_;
  std::unique_ptr<Decoder> decoder_;  // Null if the file has no records.
  const RawBatch* batch_ = nullptr;
};

// OK while `bad` records, of which `flaw` is the last, are no more than the spec allows.
absl::Status CheckBadRecords(int64_t bad, const pb::DataSpec& data, const std::string& flaw);

// For a column that no record of some files has.
std::string DescribeAbsence(const std::string& where, const pb::AbsentColumn& column);

}  // namespace shoal
