#include "lib/data/sources/batch_stream.h"

#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/open.h"

namespace shoal {

absl::StatusOr<BatchStream> BatchStream::Open(FileReader& file, const ReadRequest& request) {
  SHOAL_ASSIGN_OR_RETURN(std::unique_ptr<ColumnReader> reader, OpenColumns(file, request));
  return Of(std::move(reader), request);
}

absl::StatusOr<BatchStream> BatchStream::Of(std::unique_ptr<ColumnReader> reader,
                                            const ReadRequest& request) {
  BatchStream stream(request);
  stream.reader_ = std::move(reader);
  if (const pb::Dialect& dialect = stream.reader_->dialect(); !dialect.columns().empty()) {
    SHOAL_ASSIGN_OR_RETURN(
        Decoder decoder, Decoder::Create(request.features, request.path, dialect, request.labels));
    stream.decoder_ = std::make_unique<Decoder>(std::move(decoder));
  }
  return stream;
}

absl::StatusOr<bool> BatchStream::Next(size_t most) {
  absl::StatusOr<bool> more = reader_->Next(most);
  if (more.value_or(false)) batch_ = &decoder_->Decode(*reader_);
  return more;
}

absl::Status BatchStream::CountBad(int64_t& bad) const {
  for (const auto& [record, flaw] : batch_->flaws) {
    SHOAL_RETURN_IF_ERROR(CheckBadRecords(++bad, *data_, flaw));
    LogWarning("skipping %s", flaw);
  }
  return absl::OkStatus();
}

void BatchStream::LogWarnings() const {
  for (const std::string& warning : reader_->warnings()) LogWarning("%s", warning);
  if (batch_ == nullptr) return;
  for (const pb::AbsentColumn& column : reader_->AbsentColumns())
    LogWarning("%s", DescribeAbsence(path_, column));
  if (reader_->empty_rows() > 0)
    LogWarning("%s: skipped %s of separators only", path_, Counted(reader_->empty_rows(), "line"));
}

absl::Status CheckBadRecords(int64_t bad, const pb::DataSpec& data, const std::string& flaw) {
  if (bad <= data.max_bad_records()) return absl::OkStatus();
  if (data.max_bad_records() == 0) return absl::InvalidArgumentError(flaw);
  return Invalid("%s. With it there are more bad records than spec.data.maxBadRecords, which is %d",
                 flaw, data.max_bad_records());
}

std::string DescribeAbsence(const std::string& where, const pb::AbsentColumn& column) {
  return absl::StrFormat("%s: no record has the column %s%s%s", where, Quoted(column.name()),
                         column.hint().empty() ? "" : "; ", column.hint());
}

}  // namespace shoal
