#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "lib/io/file_system.h"
#include "proto/data.pb.h"

// A task reads short runs from all over the data, and only plain CSV and TSV in UTF-8 can be
// entered anywhere. So any other file is read once, and its decoded records are kept in the output
// until the job succeeds: as zstd frames, each a pb::RawRecords.
namespace shoal {

std::string PathOfCopy(const std::string& output, const std::string& name);

class CopyWriter {
 public:
  explicit CopyWriter(std::unique_ptr<FileWriter> file) : file_(std::move(file)) {}

  void Add(const pb::RawRecord& record) { *waiting_.add_records() = record; }

  // Writes what has been added. Returns the offset at which the next record can be found.
  absl::StatusOr<int64_t> EndFrame();

  // Returns its size.
  absl::StatusOr<int64_t> Finish();

 private:
  std::unique_ptr<FileWriter> file_;
  pb::RawRecords waiting_;
  int64_t size_ = 0;
};

// The records of the frames between two offsets.
absl::Status ReadCopy(FileReader& file, const std::string& path, int64_t begin, int64_t end,
                      pb::RawRecords& records);

}  // namespace shoal
