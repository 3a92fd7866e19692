#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "lib/io/file_system.h"
#include "proto/data.pb.h"

namespace shoal {

// Passes reads on, and hashes the file from those that come in order.
class Fingerprinter final : public FileReader {
 public:
  explicit Fingerprinter(FileReader& file) : file_(file) {}

  const FileInfo& info() const override { return file_.info(); }
  absl::StatusOr<size_t> ReadAt(int64_t offset, std::span<char> buffer) override;

  // A hash of all of the file's bytes. It reads those that it has not seen.
  absl::StatusOr<uint64_t> Finish();

 private:
  FileReader& file_;
  int64_t seen_ = 0;
  std::string piece_;  // Seen, and not yet hashed.
  uint64_t hash_ = 0;
};

// How an indexed file differs now, if it does. It is read only if its time has changed and its size
// has not; if the bytes are then the same, `file` gets the new time.
absl::StatusOr<std::optional<std::string>> ChangeOf(FileSystem& files, pb::DataFile& file);

}  // namespace shoal
