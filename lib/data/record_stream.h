#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "lib/data/decoder.h"

namespace shoal {

// A whole file, opened at its first record.
class RecordStream {
 public:
  // Logs nothing: the caller passes on `dialect().warnings`.
  static absl::StatusOr<RecordStream> Open(FileSystem& files, const std::string& path,
                                           const pb::JobSpec& spec, Labels labels);

  FileReader& file() { return *file_; }
  const DetectedDialect& dialect() const { return dialect_; }
  DelimitedScanner& scanner() { return *scanner_; }

  // Only once the scanner has found a record.
  const Decoder& decoder() const { return *decoder_; }

 private:
  RecordStream() = default;

  std::unique_ptr<FileReader> file_;
  DetectedDialect dialect_;
  std::unique_ptr<DelimitedScanner> scanner_;
  std::unique_ptr<Decoder> decoder_;
};

}  // namespace shoal
