#pragma once

#include <string>

#include "absl/status/status.h"

namespace shoal {

// A local job's certificates, in a temporary folder that only this user can read.
class TlsFolder {
 public:
  TlsFolder() = default;
  TlsFolder(const TlsFolder&) = delete;
  TlsFolder& operator=(const TlsFolder&) = delete;
  ~TlsFolder();

  absl::Status Create();

  // Empty before Create().
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace shoal
