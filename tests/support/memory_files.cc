#include "tests/support/memory_files.h"

#include <exception>
#include <set>

#include "lib/base/status.h"

namespace shoal {
namespace {

class Reader final : public FileReader {
 public:
  Reader(const MemoryFiles& disk, std::shared_ptr<const std::string> bytes)
      : disk_(disk), bytes_(std::move(bytes)), info_{.size = std::ssize(*bytes_)} {}

  const FileInfo& info() const override { return info_; }

  absl::StatusOr<size_t> ReadAt(int64_t offset, std::span<char> buffer) override {
    SHOAL_RETURN_IF_ERROR(disk_.before_read());
    return bytes_->copy(buffer.data(), buffer.size(), std::min<size_t>(offset, bytes_->size()));
  }

 private:
  const MemoryFiles& disk_;
  const std::shared_ptr<const std::string> bytes_;
  const FileInfo info_;
};

absl::Status Missing(const std::string& path) { return absl::NotFoundError("cannot open " + path); }

}  // namespace

class MemoryFiles::Writer final : public FileWriter {
 public:
  Writer(MemoryFiles& disk, const std::string& path)
      : disk_(disk),
        path_(path),
        draft_(path + std::string(kUnpublishedMark) + std::to_string(++disk.drafts_)) {
    disk_.names_[draft_] = bytes_;
  }

  ~Writer() override {
    if (std::uncaught_exceptions() == 0)
      disk_.names_.erase(draft_);  // A dead process tidies nothing.
  }

  absl::Status Append(std::string_view bytes) override {
    SHOAL_RETURN_IF_ERROR(disk_.before_write());
    *bytes_ += bytes;
    return absl::OkStatus();
  }

  absl::Status Publish(IfExists if_exists) override {
    SHOAL_RETURN_IF_ERROR(disk_.before_write());
    if (disk_.names_.erase(draft_) == 0) return Missing(draft_);  // link() checks this first too.
    if (if_exists == IfExists::kFail && disk_.names_.contains(path_))
      return absl::AlreadyExistsError(path_);
    disk_.names_[path_] = bytes_;
    SHOAL_RETURN_IF_ERROR(disk_.before_write());
    disk_.synced_names_ = disk_.names_;
    return absl::OkStatus();
  }

 private:
  MemoryFiles& disk_;
  const std::string path_;
  const std::string draft_;
  const std::shared_ptr<std::string> bytes_ = std::make_shared<std::string>();
};

void MemoryFiles::Put(const std::string& path, std::string bytes) {
  synced_names_[path] = names_[path] = std::make_shared<std::string>(std::move(bytes));
  identities_.try_emplace(path, ++last_identity_);
}

void MemoryFiles::Delete(const std::string& path) {
  names_.erase(path);
  identities_.erase(path);
}

void MemoryFiles::Rename(const std::string& from, const std::string& to) {
  synced_names_[to] = names_[to] = names_.at(from);
  identities_[to] = identities_.at(from);
  Delete(from);
}

absl::StatusOr<FileInfo> MemoryFiles::Stat(const std::string& path) {
  SHOAL_RETURN_IF_ERROR(before_read());
  if (const auto file = names_.find(path); file != names_.end()) {
    return FileInfo{.size = std::ssize(*file->second),
                    .identity = identities_.contains(path) ? identities_.at(path) : 0};
  }
  SHOAL_RETURN_IF_ERROR(List(path).status());
  return FileInfo{.is_folder = true};
}

absl::StatusOr<std::unique_ptr<FileReader>> MemoryFiles::Open(const std::string& path) {
  SHOAL_RETURN_IF_ERROR(before_read());
  const auto file = names_.find(path);
  if (file == names_.end()) return Missing(path);
  return std::make_unique<Reader>(*this, file->second);
}

absl::StatusOr<std::unique_ptr<FileWriter>> MemoryFiles::Create(const std::string& path) {
  SHOAL_RETURN_IF_ERROR(before_write());
  return std::make_unique<Writer>(*this, path);
}

absl::StatusOr<std::vector<std::string>> MemoryFiles::List(const std::string& folder) {
  SHOAL_RETURN_IF_ERROR(before_read());
  const std::string prefix = JoinPath(folder, "");
  std::set<std::string> found;
  for (auto file = names_.lower_bound(prefix);
       file != names_.end() && file->first.starts_with(prefix); ++file) {
    found.insert(
        file->first.substr(prefix.size(), file->first.find('/', prefix.size()) - prefix.size()));
  }
  if (found.empty()) return Missing(folder);
  return std::vector(found.begin(), found.end());
}

absl::Status MemoryFiles::Remove(const std::string& path) {
  before_write().IgnoreError();  // A full disk does not stand in the way of this.
  names_.erase(path);
  return absl::OkStatus();
}

}  // namespace shoal
