#include "lib/data/record_stream.h"

#include "lib/core/status.h"

namespace shoal {

absl::StatusOr<RecordStream> RecordStream::Open(FileSystem& files, const std::string& path,
                                                const pb::JobSpec& spec, Labels labels) {
  RecordStream stream;
  SHOAL_ASSIGN_OR_RETURN(stream.file_, files.Open(path));
  SHOAL_ASSIGN_OR_RETURN(stream.dialect_, DetectDialect(*stream.file_, path, spec.data(), labels));
  const pb::Dialect& dialect = stream.dialect_.dialect;
  stream.scanner_ =
      std::make_unique<DelimitedScanner>(*stream.file_, path, dialect.separator(),
                                         stream.dialect_.first_record, stream.file_->info().size);
  if (!dialect.columns().empty()) {
    SHOAL_ASSIGN_OR_RETURN(Decoder decoder, Decoder::Create(spec, path, dialect, labels));
    stream.decoder_ = std::make_unique<Decoder>(std::move(decoder));
  }
  return stream;
}

}  // namespace shoal
