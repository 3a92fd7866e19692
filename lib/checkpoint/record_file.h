#pragma once

#include <google/protobuf/message_lite.h>

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "lib/io/file_system.h"
#include "proto/checkpoint.pb.h"

// The container of everything that Shoal stores. A file is one or more sections, each of which can
// be read by itself. Numbers are little-endian.
//
//   header   "SHOAL", 3 letters for the kind, u32 format version, u64 checksum
//   record   u32 size, a protocol buffer of that size, u64 checksum     (any number of them)
//   end      u32 0xffffffff, u64 checksum
//
// Each checksum is XXH3 of the bytes since the previous one, seeded with the previous one.
namespace shoal {

inline constexpr uint32_t kFormatVersion = 3;

enum class FileKind { kCommitRecord, kIndex, kSnapshot, kEvaluations, kCatalog, kTakenFiles, kIds };

class RecordWriter {
 public:
  static absl::StatusOr<RecordWriter> Create(FileSystem& files, const std::string& path,
                                             FileKind kind);

  absl::Status Append(const google::protobuf::MessageLite& record);

  // Describes the section that has been written. Whatever is appended next begins another.
  pb::StoredFile EndSection();

  // ALREADY_EXISTS if the name is taken.
  absl::Status Publish();

  // Does both, for a file of one section.
  absl::StatusOr<pb::StoredFile> Finish();

 private:
  RecordWriter(std::unique_ptr<FileWriter> file, const std::string& path, FileKind kind);
  // Returns where the frame begins in `unwritten_`, after any header that is due.
  size_t BeginFrame();
  void EndFrame(size_t begin);
  absl::Status Flush();

  std::unique_ptr<FileWriter> file_;
  FileKind kind_;
  pb::StoredFile section_;
  std::string unwritten_;
};

// Parses each record of the section at `offset` into `record` and calls `on_record`; returns the
// last checksum. DATA_LOSS if the file is missing or damaged, and UNIMPLEMENTED if its format is
// too new.
absl::StatusOr<uint64_t> ReadRecords(FileSystem& files, const std::string& path, int64_t offset,
                                     FileKind kind, google::protobuf::MessageLite& record,
                                     const std::function<absl::Status()>& on_record);

}  // namespace shoal
