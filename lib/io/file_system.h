#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/base/location.h"

namespace shoal {

struct FileInfo {
  int64_t size = 0;
  int64_t modified_nanos = 0;
  bool is_folder = false;
  // When a local file was last changed in any way. Unlike the other time, no tool can set it.
  int64_t changed_nanos = 0;
  // A local file keeps it when it is renamed or written to, and a copy has another. Otherwise 0.
  uint64_t identity = 0;
};

class FileReader {
 public:
  virtual ~FileReader() = default;

  virtual const FileInfo& info() const = 0;

  // Fills `buffer` from `offset`, unless the file ends first. Returns the bytes read.
  virtual absl::StatusOr<size_t> ReadAt(int64_t offset, std::span<char> buffer) = 0;
};

// How many requests a process has under way to an object store, at most.
inline constexpr int kMostRequestsAtOnce = 72;

enum class IfExists { kReplace, kFail };

// A file in the making. It appears under its name whole or not at all, and leaves nothing behind
// if it is destroyed unpublished.
class FileWriter {
 public:
  virtual ~FileWriter() = default;

  // Says, before anything is appended, that others may be writing the same name. Only then is kFail
  // sure to be enforced. On S3 the file is held in memory for it.
  virtual void ExpectRivals() {}

  virtual absl::Status Append(std::string_view bytes) = 0;

  // Once this succeeds, the file survives a power cut. With kFail, at most one of several writers
  // of a name succeeds, and the others get ALREADY_EXISTS.
  virtual absl::Status Publish(IfExists if_exists) = 0;
};

// Where data and outputs live. Thread-safe; readers and writers are not. A missing file is
// NOT_FOUND, and storage that is away for now is UNAVAILABLE. Every error names its path.
class FileSystem {
 public:
  // A file being written is listed as its name, this mark, and something unique.
  static constexpr std::string_view kUnpublishedMark = ".part-";

  virtual ~FileSystem() = default;

  virtual absl::StatusOr<FileInfo> Stat(const std::string& path) = 0;
  virtual absl::StatusOr<std::unique_ptr<FileReader>> Open(const std::string& path) = 0;

  // Bytes that the file is known to have. From an object store that is one request.
  virtual absl::StatusOr<std::string> ReadRange(const std::string& path, int64_t begin,
                                                int64_t end);

  // Makes the file's folder too, if need be.
  virtual absl::StatusOr<std::unique_ptr<FileWriter>> Create(const std::string& path) = 0;

  // The names in a folder, sorted.
  virtual absl::StatusOr<std::vector<std::string>> List(const std::string& folder) = 0;

  // The same, with what each is, where that comes at no cost.
  virtual absl::StatusOr<std::map<std::string, std::optional<FileInfo>>> ListWithInfo(
      const std::string& folder);

  // The names of the files in the making that List() does not show, which are an object store's
  // unfinished uploads. Remove() takes them.
  virtual absl::StatusOr<std::vector<std::string>> ListUploads(const std::string& /*folder*/) {
    return std::vector<std::string>();
  }

  // Whether some process has the file open for writing, if that can be told.
  virtual std::optional<bool> IsBeingWritten(const std::string& /*path*/) { return false; }

  // Succeeds if the file is already gone.
  virtual absl::Status Remove(const std::string& path) = 0;

  // For small files.
  absl::StatusOr<std::string> ReadAll(const std::string& path);
  absl::Status Replace(const std::string& path, std::string_view bytes);
};

FileSystem& LocalFileSystem();

// Local, or an object store for a path like s3://bucket/key. A path that leads into an archive
// opens that.
FileSystem& AnyFileSystem();

std::string JoinPath(const std::string& folder, const std::string& name);

}  // namespace shoal
