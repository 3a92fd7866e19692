#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "lib/io/file_system.h"

namespace shoal {

// A disk in memory that forgets what was not synced. As on Linux, publishing a file syncs its
// contents, gives it its name, and then syncs the names; a removal is not synced.
class MemoryFiles final : public FileSystem {
 public:
  // Called before each step that changes the disk. It may fail the step, or throw to end the
  // process in the middle of what it is doing.
  std::function<absl::Status()> before_write = absl::OkStatus;
  // Likewise before each step that reads it.
  std::function<absl::Status()> before_read = absl::OkStatus;

  void Put(const std::string& path, std::string bytes);
  void Delete(const std::string& path);
  void Rename(const std::string& from, const std::string& to);
  std::string& BytesOf(const std::string& path) { return *names_.at(path); }
  void LosePower() { names_ = synced_names_; }

  absl::StatusOr<FileInfo> Stat(const std::string& path) override;
  absl::StatusOr<std::unique_ptr<FileReader>> Open(const std::string& path) override;
  absl::StatusOr<std::unique_ptr<FileWriter>> Create(const std::string& path) override;
  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) override;
  absl::Status Remove(const std::string& path) override;

 private:
  class Writer;
  using Names = std::map<std::string, std::shared_ptr<std::string>>;

  Names names_;
  Names synced_names_;
  int drafts_ = 0;
  std::map<std::string, uint64_t> identities_;  // Of the files that were Put().
  uint64_t last_identity_ = 0;
};

}  // namespace shoal
