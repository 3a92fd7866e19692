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
  absl::Status Remove(const std::string& path) override { return Pass(&FileSystem::Remove, path); }

 private:
  template <typename Result>
  static Result Pass(Result (FileSystem::*call)(const std::string&), const std::string& path) {
    if (!IsOnS3(path)) return (LocalFileSystem().*call)(path);
    const absl::StatusOr<FileSystem*> s3 = S3FileSystem();
    if (!s3.ok()) return Within(path, s3.status());
    return ((*s3)->*call)(path);
  }

  // A member's bytes, size and time are those of its archive, which its reader unpacks.
  template <typename Result>
  static Result PassOrTakeArchive(Result (FileSystem::*call)(const std::string&),
                                  const std::string& path) {
    Result result = Pass(call, path);
    const std::optional<MemberPath> split = result.ok() ? std::nullopt : SplitMemberPath(path);
    if (!split) return result;
    const absl::StatusOr<FileInfo> archive = Pass(&FileSystem::Stat, split->archive);
    return archive.ok() && !archive->is_folder ? Pass(call, split->archive) : std::move(result);
  }
};

}  // namespace

FileSystem& AnyFileSystem() {
  static Router router;
  return router;
}

}  // namespace shoal
