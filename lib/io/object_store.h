#pragma once

#include <arrow/filesystem/filesystem.h>

#include <map>
#include <memory>
#include <string>

#include "lib/base/mutex.h"
#include "lib/io/file_system.h"

namespace shoal {

// Reads an object store through Arrow. Each service says how to reach a bucket.
class ObjectStore : public FileSystem {
 public:
  absl::StatusOr<FileInfo> Stat(const std::string& path) final;
  absl::StatusOr<std::unique_ptr<FileReader>> Open(const std::string& path) final;
  absl::StatusOr<std::string> ReadRange(const std::string& path, int64_t begin, int64_t end) final;
  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) final;
  absl::StatusOr<std::map<std::string, std::optional<FileInfo>>> ListWithInfo(
      const std::string& folder) final;

  // These two refuse, unless the service can hold an output.
  absl::StatusOr<std::unique_ptr<FileWriter>> Create(const std::string& path) override;
  absl::Status Remove(const std::string& path) override;

 protected:
  absl::StatusOr<std::shared_ptr<arrow::fs::FileSystem>> BucketOf(const std::string& path);

 private:
  // `bucket` is all that stands between the scheme and the next slash.
  virtual arrow::Result<std::shared_ptr<arrow::fs::FileSystem>> Connect(
      const std::string& bucket) = 0;

  absl::StatusOr<arrow::fs::FileInfo> Find(const std::string& path);

  Mutex mutex_;
  // Buckets may be in different regions or accounts.
  std::map<std::string, std::shared_ptr<arrow::fs::FileSystem>> buckets_ ABSL_GUARDED_BY(mutex_);
};

FileSystem& S3FileSystem();
FileSystem& GoogleFileSystem();
FileSystem& AzureFileSystem();

// bucket/key, as Arrow wants it.
std::string InnerPath(const std::string& path);

// Gives a code to Arrow's error, which has one for all that a service can answer.
absl::Status ErrorOf(const char* action, const std::string& path, const arrow::Status& status);

// The file of the authorities that stores' certificates are checked against. It may be empty.
std::string CaFile();

// The value of the first of these environment variables that has one, or else empty.
std::string FirstSet(std::initializer_list<const char*> variables);

}  // namespace shoal
