#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "lib/io/descriptor.h"

namespace shoal {

// Where a running local job can be reached.
struct Endpoint {
  std::string url;
  std::string token;  // Empty if we may not read it.
};

// A local job's hold on its output folder: a lock, and the files `endpoint` and `token`. The lock
// goes with the process, however that ends.
class RunFolder {
 public:
  // The output itself. For one on S3, a folder in this user's cache.
  static std::string For(const std::string& output);

  // FAILED_PRECONDITION if a running job has it. The folder must exist.
  static absl::StatusOr<RunFolder> Lock(const std::string& folder);

  // The job that is running in `folder`, if any. The URL is empty while it is only starting.
  static std::optional<Endpoint> FindRunning(const std::string& folder);

  RunFolder(RunFolder&&) = default;
  RunFolder& operator=(RunFolder&&) = default;
  ~RunFolder();

  // ALREADY_EXISTS if a job here would overwrite a file that no job wrote.
  absl::Status CheckNothingIsInTheWay() const;

  absl::Status Advertise(const Endpoint& endpoint);

 private:
  RunFolder(std::string folder, Descriptor lock)
      : folder_(std::move(folder)), lock_(std::move(lock)) {}

  std::string folder_;
  Descriptor lock_;
  bool advertised_ = false;
};

}  // namespace shoal
