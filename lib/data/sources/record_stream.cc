#include "lib/data/sources/record_stream.h"

#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {

absl::StatusOr<RecordStream> RecordStream::Open(FileReader& file, const RowRequest& request,
                                                const pb::ModelSpec& model) {
  RecordStream stream(request);
  SHOAL_ASSIGN_OR_RETURN(stream.rows_, OpenRows(file, request));
  if (const pb::Dialect& dialect = stream.rows_->dialect(); !dialect.columns().empty()) {
    SHOAL_ASSIGN_OR_RETURN(stream.decoder_, Decoder::Create(request.features, model, request.path,
                                                            dialect, request.labels));
  }
  return stream;
}

absl::StatusOr<bool> RecordStream::Next() {
  absl::StatusOr<bool> more = rows_->Next();
  if (!more.value_or(false)) return more;
  flaw_ = decoder_->Decode(*rows_, record_);
  if (!flaw_.ok()) {
    record_.Clear();
    record_.set_bad(true);
  }
  return true;
}

absl::Status RecordStream::CountIfBad(int64_t& bad) const {
  if (flaw_.ok()) return absl::OkStatus();
  SHOAL_RETURN_IF_ERROR(CheckBadRecords(++bad, *data_, MessageOf(flaw_)));
  LogWarning("skipping %s", flaw_.message());
  return absl::OkStatus();
}

void RecordStream::LogWarnings() const {
  for (const std::string& warning : rows_->warnings()) LogWarning("%s", warning);
  if (rows_->position().line == 0) return;
  for (const pb::AbsentColumn& column : rows_->AbsentColumns())
    LogWarning("%s", DescribeAbsence(path_, column));
  if (rows_->empty_rows() > 0)
    LogWarning("%s: skipped %s of separators only", path_, Counted(rows_->empty_rows(), "line"));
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
