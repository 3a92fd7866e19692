#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace shoal {

// Takes a file's next bytes, however few.
using ByteSink = std::function<absl::Status(std::string_view)>;
using ByteSource = std::function<absl::Status(const ByteSink&)>;

template <typename T>
std::string_view BytesAt(const T* values, size_t count = 1) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

// A folder in the making, which leaves nothing behind if it is destroyed unpublished. A new local
// one appears whole. In one that is there but empty, and on S3, the files appear one by one.
class NewFolder {
 public:
  static absl::Status CheckFree(const std::string& path);

  NewFolder(std::string path, std::stop_token stop);
  NewFolder(const NewFolder&) = delete;
  ~NewFolder();

  absl::Status Stream(const std::string& name, const ByteSource& source);
  absl::Status Write(const std::string& name, std::string_view bytes);
  absl::Status Publish();

 private:
  std::string path_;
  std::string draft_;  // Where the files go. It may be `path_` itself.
  const std::stop_token stop_;
  std::vector<std::string> written_;
};

}  // namespace shoal
