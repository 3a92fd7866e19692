#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include <linux/magic.h>
#include <sys/vfs.h>
#include <array>
#include <csignal>
#include <cstdio>
#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/io/descriptor.h"
#include "lib/io/file_system.h"

namespace shoal {
namespace {

constexpr unsigned kFacts = STATX_BASIC_STATS | STATX_BTIME;
constexpr int64_t kBytesForAWriteBack = 8 << 20;

// Inodes are used again, but not in the same instant.
FileInfo InfoFrom(const struct statx& facts) {
  const auto nanos = [](statx_timestamp time) {
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  };
  return {.size = static_cast<int64_t>(facts.stx_size),
          .modified_nanos = nanos(facts.stx_mtime),
          .is_folder = S_ISDIR(facts.stx_mode),
          .changed_nanos = nanos(facts.stx_ctime),
          .identity = (facts.stx_ino << 32 | facts.stx_ino >> 32) ^
                      static_cast<uint64_t>(nanos(facts.stx_btime))};
}

std::string FolderOf(const std::string& path) {
  const std::string folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

bool IsOnNetworkVolume(const std::string& path) {
  constexpr std::array<int64_t, 5> kRemote = {NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
                                              CEPH_SUPER_MAGIC, FUSE_SUPER_MAGIC};
  struct statfs volume {};
  return statfs(FolderOf(path).c_str(), &volume) != 0 ||
         std::ranges::count(kRemote, volume.f_type) > 0;
}

// On a network volume EIO says that its server is away. On a disk it says that the disk is bad.
absl::Status FileError(const char* action, const std::string& path) {
  const bool is_io_error = errno == EIO;
  absl::Status error = SystemError(action + (" " + path));
  return is_io_error && IsOnNetworkVolume(path) ? absl::UnavailableError(error.message()) : error;
}

// File systems that lack a call say so in all these ways.
bool IsUnsupported(int error) {
  return error == ENOTSUP || error == ENOSYS || error == EINVAL || error == EPERM;
}

// SMB cannot sync a folder, and has no need to: its server has stored a name when it answers.
absl::Status SyncFolder(const std::string& folder) {
  const Descriptor handle(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!handle.valid() || (fsync(handle.get()) != 0 && !IsUnsupported(errno)))
    return FileError("sync", folder);
  return absl::OkStatus();
}

absl::Status MakeFolder(const std::string& folder) {
  if (access(folder.c_str(), F_OK) == 0) return absl::OkStatus();
  if (FolderOf(folder) != folder) SHOAL_RETURN_IF_ERROR(MakeFolder(FolderOf(folder)));
  if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) return FileError("create", folder);
  return SyncFolder(FolderOf(folder));
}

class LocalReader final : public FileReader {
 public:
  LocalReader(std::string path, Descriptor file, FileInfo info)
      : path_(std::move(path)), file_(std::move(file)), info_(info) {}

  const FileInfo& info() const override { return info_; }

  absl::StatusOr<size_t> ReadAt(int64_t offset, std::span<char> buffer) override {
    size_t done = 0;
    while (done < buffer.size()) {
      const ssize_t got = pread(file_.get(), buffer.data() + done, buffer.size() - done,
                                offset + static_cast<int64_t>(done));
      if (got == 0) break;
      if (got < 0 && errno != EINTR) return FileError("read", path_);
      done += std::max<ssize_t>(got, 0);
    }
    return done;
  }

 private:
  const std::string path_;
  const Descriptor file_;
  const FileInfo info_;
};

class LocalWriter final : public FileWriter {
 public:
  LocalWriter(std::string path, std::string draft, Descriptor file)
      : path_(std::move(path)), draft_(std::move(draft)), file_(std::move(file)) {}
  ~LocalWriter() override { unlink(draft_.c_str()); }

  void ExpectRivals() override { has_rivals_ = true; }

  absl::Status Append(std::string_view bytes) override {
    size_ += std::ssize(bytes);
    while (!bytes.empty()) {
      const ssize_t written = write(file_.get(), bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return FileError("write", path_);
      bytes.remove_prefix(std::max<ssize_t>(written, 0));
    }
    return size_ - sent_to_disk_ < kBytesForAWriteBack ? absl::OkStatus() : WriteBack();
  }

  absl::Status Publish(IfExists if_exists) override {
    // NFS may report a full disk no sooner than here.
    if (fsync(file_.get()) != 0 || close(file_.Release()) != 0) {
      return FileError("write", path_);
    }
    SHOAL_RETURN_IF_ERROR(if_exists == IfExists::kFail ? TakeFreeName() : TakeName());
    unlink(draft_.c_str());
    return SyncFolder(FolderOf(path_));
  }

 private:
  // Waits for what went to the disk last time, and sends what has come since. A process that is
  // killed in fsync keeps its connections until that returns, so little must be left for it.
  absl::Status WriteBack() {
    constexpr unsigned kWaitThenSend = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE;
    sent_to_disk_ = size_;
    // An error that is reported here is not reported again by fsync.
    if (sync_file_range(file_.get(), 0, size_, kWaitThenSend) != 0 && !IsUnsupported(errno))
      return FileError("write", path_);
    return absl::OkStatus();
  }

  absl::Status TakeName() const {
    return rename(draft_.c_str(), path_.c_str()) == 0 ? absl::OkStatus() : Refused();
  }

  // NFS has only the first way to do that in one step, SMB only the second, and a bucket neither.
  absl::Status TakeFreeName() const {
    if (link(draft_.c_str(), path_.c_str()) == 0) return absl::OkStatus();
    if (!IsUnsupported(errno)) return Refused();
    if (renameat2(AT_FDCWD, draft_.c_str(), AT_FDCWD, path_.c_str(), RENAME_NOREPLACE) == 0)
      return absl::OkStatus();
    if (!IsUnsupported(errno)) return Refused();
    if (has_rivals_) {
      return Error(absl::StatusCode::kUnknown,
                   "cannot create %s: its file system has neither hard links nor a rename that "
                   "refuses to overwrite, so two masters could write at once. For a bucket, give "
                   "its s3:// URL in place of its mount; otherwise choose another volume",
                   path_);
    }
    if (access(path_.c_str(), F_OK) != 0) return TakeName();
    errno = EEXIST;
    return Refused();
  }

  absl::Status Refused() const { return FileError("create", path_); }

  const std::string path_;
  const std::string draft_;
  Descriptor file_;
  int64_t size_ = 0;
  int64_t sent_to_disk_ = 0;
  bool has_rivals_ = false;
};

class Local final : public FileSystem {
 public:
  absl::StatusOr<FileInfo> Stat(const std::string& path) override {
    struct statx facts {};
    if (statx(AT_FDCWD, path.c_str(), 0, kFacts, &facts) != 0) return FileError("open", path);
    return InfoFrom(facts);
  }

  absl::StatusOr<std::unique_ptr<FileReader>> Open(const std::string& path) override {
    // O_NONBLOCK, so that a named pipe is refused rather than waited for.
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct statx facts {};
    if (!file.valid() || statx(file.get(), "", AT_EMPTY_PATH, kFacts, &facts) != 0)
      return FileError("open", path);
    if (!S_ISREG(facts.stx_mode)) {
      return Invalid("cannot read %s: it is %s, not a file", path,
                     S_ISDIR(facts.stx_mode) ? "a folder" : "a pipe or a device");
    }
    return std::make_unique<LocalReader>(path, std::move(file), InfoFrom(facts));
  }

  absl::StatusOr<std::unique_ptr<FileWriter>> Create(const std::string& path) override {
    SHOAL_RETURN_IF_ERROR(MakeFolder(FolderOf(path)));
    const std::string draft =
        absl::StrFormat("%s%s%016x", path, std::string(kUnpublishedMark), Unguessable());
    Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file.valid()) return FileError("create", path);
    return std::make_unique<LocalWriter>(path, draft, std::move(file));
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder.empty() ? "." : folder, error), end;
         !error && entry != end; entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error) {
      errno = error.value();
      return FileError("list", folder);
    }
    std::ranges::sort(names);
    return names;
  }

  // Linux refuses a lease for reading while anyone on this machine writes. Only the file's owner
  // may ask for one. A writer that comes while it is held raises a signal, so that is a harmless
  // one.
  std::optional<bool> IsBeingWritten(const std::string& path) override {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file.valid() || IsOnNetworkVolume(path) || fcntl(file.get(), F_SETSIG, SIGURG) != 0)
      return std::nullopt;
    if (fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0) return false;
    return errno == EAGAIN ? std::optional(true) : std::nullopt;
  }

  absl::Status Remove(const std::string& path) override {
    if (unlink(path.c_str()) != 0 && errno != ENOENT) return FileError("delete", path);
    return absl::OkStatus();
  }
};

}  // namespace

FileSystem& LocalFileSystem() {
  static Local local;
  return local;
}

}  // namespace shoal
