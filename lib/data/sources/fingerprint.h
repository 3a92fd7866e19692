#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "lib/io/file_system.h"
#include "proto/data.pb.h"

namespace shoal {

// Passes reads on, and hashes a file or its part from those that come in order.
class Fingerprinter final : public FileReader {
 public:
  Fingerprinter(FileReader& reader, const pb::DataFile& file)
      : reader_(reader),
        seen_(file.part().begin()),
        end_(file.has_part() ? file.part().end() : reader.info().size) {}

  const FileInfo& info() const override { return reader_.info(); }
  absl::StatusOr<size_t> ReadAt(int64_t offset, std::span<char> buffer) override;

  // A hash of all of those bytes. It reads any that it has not seen.
  absl::StatusOr<uint64_t> Finish();

 private:
  FileReader& reader_;
  int64_t seen_;
  const int64_t end_;
  std::string piece_;  // Seen, and not yet hashed.
  uint64_t hash_ = 0;
};

void NoteTimes(const FileInfo& info, pb::DataFile& file);

// How an indexed file or part differs now, if it does. Its bytes are read only if its size is the
// same and either of its times is not. If they turn out the same, `file` gets the new times.
absl::StatusOr<std::optional<std::string>> ChangeOf(FileSystem& files, pb::DataFile& file);

absl::Status ChangedDuringJob(const std::string& how);

}  // namespace shoal
