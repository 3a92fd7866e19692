// Feather is Arrow's own file format. Its stream format, which lacks a footer, is read too.
#include <arrow/ipc/reader.h>

#include <set>

#include "lib/data/formats/arrow/arrow_reader.h"

namespace shoal {
namespace {

class FeatherReader final : public ArrowReader {
 public:
  FeatherReader(FileReader& file, const ReadRequest& request)
      : ArrowReader(file, request, "Feather") {
    options_.memory_pool = &memory_;
    options_.use_threads = false;
  }

 private:
  arrow::Result<std::shared_ptr<arrow::Schema>> OpenFile() override {
    ARROW_ASSIGN_OR_RAISE(const auto opening, file_->ReadAt(0, 1));
    ARROW_RETURN_NOT_OK(file_->Seek(0));
    if (std::string_view(*opening) == "\xff") {
      ARROW_ASSIGN_OR_RAISE(stream_, arrow::ipc::RecordBatchStreamReader::Open(file_, options_));
      return stream_->schema();
    }
    ARROW_ASSIGN_OR_RAISE(whole_, arrow::ipc::RecordBatchFileReader::Open(file_, options_));
    return whole_->schema();
  }

  // Fields are chosen as a file is opened, so it is opened again.
  absl::Status Select(const std::vector<FieldPath>& fields) override {
    std::set<int> outermost;
    for (const FieldPath& path : fields) outermost.insert(path[0]);
    options_.included_fields.assign(outermost.begin(), outermost.end());
    return Check(OpenFile().status());
  }

  arrow::Result<std::shared_ptr<arrow::RecordBatch>> ReadBatch() override {
    if (stream_) return stream_->Next();
    if (next_batch_ == whole_->num_record_batches()) return nullptr;
    return whole_->ReadRecordBatch(next_batch_++);
  }

  arrow::ipc::IpcReadOptions options_;
  std::shared_ptr<arrow::ipc::RecordBatchStreamReader> stream_;  // One of these two is null.
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> whole_;
  int next_batch_ = 0;
};

}  // namespace

std::unique_ptr<ArrowReader> NewFeatherReader(FileReader& file, const ReadRequest& request) {
  return std::make_unique<FeatherReader>(file, request);
}

}  // namespace shoal
