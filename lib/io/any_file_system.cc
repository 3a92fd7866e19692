#include "lib/base/status.h"
#include "lib/io/archive.h"
#include "lib/io/s3.h"

namespace shoal {
namespace {

class Router final : public FileSystem {
 public:
  absl::StatusOr<FileInfo> Stat(const std::string& path) override {
    return PassOrTakeArchive(&FileSystem::Stat, path);
  }
  absl::StatusOr<std::unique_ptr<FileReader>> Open(const std::string& path) override {
    return PassOrTakeArchive(&FileSystem::Open, path);
  }
  absl::StatusOr<std::string> ReadRange(const std::string& path, int64_t begin,
                                        int64_t end) override {
    SHOAL_ASSIGN_OR_RETURN(FileSystem* const files, Of(path));
    return files->ReadRange(path, begin, end);
  }
  absl::StatusOr<std::unique_ptr<FileWriter>> Create(const std::string& path) override {
    return Pass(&FileSystem::Create, path);
  }
  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) override {
    return Pass(&FileSystem::List, folder);
  }
  absl::StatusOr<std::map<std::string, std::optional<FileInfo>>> ListWithInfo(
      const std::string& folder) override {
    return Pass(&FileSystem::ListWithInfo, folder);
  }
  absl::StatusOr<std::vector<std::string>> ListUploads(const std::string& folder) override {
    return Pass(&FileSystem::ListUploads, folder);
  }
  std::optional<bool> IsBeingWritten(const std::string& path) override {
    return IsRemote(path) ? false : LocalFileSystem().IsBeingWritten(path);
  }
  absl::Status Remove(const std::string& path) override { return Pass(&FileSystem::Remove, path); }

 private:
  static absl::StatusOr<FileSystem*> Of(const std::string& path) {
    if (!IsRemote(path)) return &LocalFileSystem();
    const absl::StatusOr<FileSystem*> remote = RemoteFileSystem(LocationOf(path));
    return remote.ok() ? remote : Within(path, remote.status());
  }

  template <typename Result>
  static Result Pass(Result (FileSystem::*call)(const std::string&), const std::string& path) {
    SHOAL_ASSIGN_OR_RETURN(FileSystem* const files, Of(path));
    return (files->*call)(path);
  }

  // A member's bytes, size and time are those of its archive, which its reader unpacks.
  template <typename Result>
  static Result PassOrTakeArchive(Result (FileSystem::*call)(const std::string&),
                                  const std::string& path) {
    Result result = Pass(call, path);
    const std::optional<MemberPath> split = result.ok() ? std::nullopt : SplitMemberPath(path);
    if (!split) return result;
    const absl::StatusOr<FileInfo> archive = Pass(&FileSystem::Stat, split->archive);
    if (absl::IsUnavailable(archive.status())) return archive.status();
    return archive.ok() && !archive->is_folder ? Pass(call, split->archive) : std::move(result);
  }
};

}  // namespace

FileSystem& AnyFileSystem() {
  static Router router;
  return router;
}

}  // namespace shoal
