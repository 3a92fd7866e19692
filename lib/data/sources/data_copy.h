#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "lib/data/decoding/raw_batch.h"
#include "lib/io/file_system.h"

// A task reads short runs from all over the data, and only plain CSV and TSV in UTF-8 can be
// entered anywhere. So any other file is read once, and its decoded records are kept in the output
// until the job succeeds.
//
// A copy is a frame for each RawBatch: its size and checksum, and then its arrays as they are in
// memory. Most of it is hashes, so compression would cost much and save little.
namespace shoal {

std::string PathOfCopy(const std::string& output, const std::string& name);

class CopyWriter {
 public:
  explicit CopyWriter(std::unique_ptr<FileWriter> file) : file_(std::move(file)) {}

  // Where the next batch will be found.
  int64_t offset() const { return written_ + std::ssize(waiting_); }

  absl::Status Add(const RawBatch& batch);

  // Returns its size.
  absl::StatusOr<int64_t> Finish();

 private:
  absl::Status Flush();

  std::unique_ptr<FileWriter> file_;
  std::string waiting_;
  int64_t written_ = 0;
  std::vector<float> narrow_;  // Scratch.
};

// It keeps its buffers from one reading to the next.
class CopyReader {
 public:
  // Calls `take` with each batch between two offsets. INVALID_ARGUMENT if one is damaged.
  absl::Status Read(FileReader& file, int64_t begin, int64_t end,
                    const std::function<void(const RawBatch&)>& take);

 private:
  bool Parse(std::string_view frame);

  std::vector<char> bytes_;
  RawBatch batch_;
  std::vector<float> narrow_;
};

}  // namespace shoal
