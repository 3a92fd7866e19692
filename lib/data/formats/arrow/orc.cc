#include <arrow/adapters/orc/adapter.h>
#include <arrow/util/byte_size.h>

#include <set>

#include "lib/data/formats/arrow/arrow_reader.h"

namespace shoal {
namespace {

class OrcReader final : public ArrowReader {
 public:
  OrcReader(FileReader& file, const ReadRequest& request) : ArrowReader(file, request, "ORC") {}

 private:
  arrow::Result<std::shared_ptr<arrow::Schema>> OpenFile() override {
    ARROW_ASSIGN_OR_RAISE(reader_, arrow::adapters::orc::ORCFileReader::Open(file_, &memory_));
    ARROW_ASSIGN_OR_RAISE(schema_, reader_->ReadSchema());
    return schema_;
  }

  absl::Status Select(const std::vector<FieldPath>& fields) override {
    SHOAL_RETURN_IF_ERROR(CheckExpansion(static_cast<double>(reader_->NumberOfRows())));
    std::set<std::string> names;
    for (const FieldPath& path : fields) names.insert(schema_->field(path[0])->name());
    return Check(StartReading({names.begin(), names.end()}));
  }

  // ORC's library takes its memory past any cap, so the first rows say how many to read at once.
  arrow::Status StartReading(const std::vector<std::string>& names) {
    constexpr int64_t kFirstRows = 8;
    constexpr int64_t kMostRows = 1024;
    constexpr int64_t kBytesAtOnce = 8 << 20;
    ARROW_ASSIGN_OR_RAISE(batches_, reader_->GetRecordBatchReader(kFirstRows, names));
    ARROW_ASSIGN_OR_RAISE(const auto first, batches_->Next());
    const int64_t bytes = first ? arrow::util::TotalBufferSize(*first) : 0;
    const int64_t rows = std::clamp<int64_t>(kBytesAtOnce * kFirstRows / (bytes + 1), 1, kMostRows);
    return reader_->GetRecordBatchReader(rows, names).Value(&batches_);
  }

  arrow::Result<std::shared_ptr<arrow::RecordBatch>> ReadBatch() override {
    return batches_->Next();
  }

  std::unique_ptr<arrow::adapters::orc::ORCFileReader> reader_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::RecordBatchReader> batches_;
};

}  // namespace

std::unique_ptr<ArrowReader> NewOrcReader(FileReader& file, const ReadRequest& request) {
  return std::make_unique<OrcReader>(file, request);
}

}  // namespace shoal
