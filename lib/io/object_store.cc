#include "lib/io/object_store.h"

#include <arrow/io/interfaces.h>

#include <algorithm>

#include <unistd.h>
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/io/s3.h"
#include "lib/io/s3_client.h"

namespace shoal {
namespace {

const char* RefusalOf(Location location) {
  if (location == Location::kS3) return kS3Refusal;
  return location == Location::kGoogle
             ? "Google Cloud Storage refuses the credentials; check "
               "GOOGLE_APPLICATION_CREDENTIALS and what they may do"
             : "Azure refuses the credentials; check the AZURE_STORAGE_ variables and what they "
               "may do";
}

// Azure's errors quote the URL, and the signature in that is a secret.
std::string WithoutSignatures(std::string message) {
  for (size_t at = 0; (at = message.find("sig=", at)) != std::string::npos;) {
    at += 4;
    message.replace(at, message.find_first_of("&'\" \n", at) - at, "...");
  }
  return message;
}

absl::Status RefuseToWrite(const std::string& path) {
  return Invalid("cannot write %s: that store can only be read; choose a folder or an s3:// URL",
                 path);
}

FileInfo InfoOfObject(const arrow::fs::FileInfo& info) {
  if (info.IsDirectory()) return {.is_folder = true};
  // A listing has milliseconds where a HEAD has seconds.
  const auto modified = std::chrono::floor<std::chrono::seconds>(info.mtime().time_since_epoch());
  return {.size = info.size(), .modified_nanos = std::chrono::nanoseconds(modified).count()};
}

// Azure's library throws when an answer lacks what it expects, as one from a proxy may.
template <typename Answer, typename Request>
absl::Status Ask(const char* action, const std::string& path, Answer& answer, Request request) {
  try {
    return ErrorOf(action, path, request().Value(&answer));
  } catch (const std::exception& error) {
    return ErrorOf(action, path,
                   arrow::Status::IOError("the server's answer is not that of such a store (",
                                          error.what(), ")"));
  }
}

// Each request costs a round trip, so small reads that follow each other are served from one.
class ObjectReader final : public FileReader {
 public:
  ObjectReader(std::string path, std::shared_ptr<arrow::io::RandomAccessFile> object, FileInfo info)
      : path_(std::move(path)), object_(std::move(object)), info_(info) {}

  const FileInfo& info() const override { return info_; }

  absl::StatusOr<size_t> ReadAt(int64_t offset, std::span<char> buffer) override {
    constexpr int64_t kSmallestFetch = 256 << 10;
    constexpr int64_t kFarthestAhead = 4 << 20;
    const int64_t size = std::clamp<int64_t>(info_.size - offset, 0, std::ssize(buffer));
    if (size == 0) return 0;
    const int64_t held_end = held_offset_ + std::ssize(held_);
    if (offset < held_offset_ || offset + size > held_end) {
      const bool follows = held_offset_ <= offset && offset <= held_end;
      const int64_t ahead =
          std::clamp(follows ? 2 * std::ssize(held_) : 0, kSmallestFetch, kFarthestAhead);
      held_.resize(std::min(std::max(size, ahead), info_.size - offset));
      int64_t got = 0;
      absl::Status read = Ask("read", path_, got, [&] {
        return object_->ReadAt(offset, std::ssize(held_), held_.data());
      });
      held_.resize(got);
      held_offset_ = offset;
      if (!read.ok()) return read;
    }
    return held_.copy(buffer.data(), size, offset - held_offset_);
  }

 private:
  const std::string path_;
  const std::shared_ptr<arrow::io::RandomAccessFile> object_;
  const FileInfo info_;
  std::string held_;
  int64_t held_offset_ = 0;
};

}  // namespace

absl::StatusOr<FileInfo> ObjectStore::Stat(const std::string& path) {
  SHOAL_ASSIGN_OR_RETURN(const arrow::fs::FileInfo info, Find(path));
  if (!info.IsFile() || info.size() > 0) return InfoOfObject(info);
  const auto within = ListWithInfo(path);
  if (absl::IsUnavailable(within.status())) return within.status();
  return within.ok() && !within->empty() ? FileInfo{.is_folder = true} : InfoOfObject(info);
}

absl::StatusOr<std::unique_ptr<FileReader>> ObjectStore::Open(const std::string& path) {
  SHOAL_ASSIGN_OR_RETURN(const auto bucket, BucketOf(path));
  SHOAL_ASSIGN_OR_RETURN(const arrow::fs::FileInfo info, Find(path));
  if (info.IsDirectory()) return Invalid("cannot read %s: it is a folder, not a file", path);
  std::shared_ptr<arrow::io::RandomAccessFile> object;
  SHOAL_RETURN_IF_ERROR(Ask("open", path, object, [&] { return bucket->OpenInputFile(info); }));
  return std::make_unique<ObjectReader>(path, std::move(object), InfoOfObject(info));
}

absl::StatusOr<std::string> ObjectStore::ReadRange(const std::string& path, int64_t begin,
                                                   int64_t end) {
  SHOAL_ASSIGN_OR_RETURN(const auto bucket, BucketOf(path));
  arrow::fs::FileInfo info(InnerPath(path), arrow::fs::FileType::File);
  info.set_size(end);  // Given a size, Arrow does not ask for it.
  std::shared_ptr<arrow::io::RandomAccessFile> object;
  SHOAL_RETURN_IF_ERROR(Ask("open", path, object, [&] { return bucket->OpenInputFile(info); }));
  std::string bytes(end - begin, '\0');
  int64_t size = 0;
  SHOAL_RETURN_IF_ERROR(
      Ask("read", path, size, [&] { return object->ReadAt(begin, end - begin, bytes.data()); }));
  bytes.resize(size);
  return bytes;
}

absl::StatusOr<std::vector<std::string>> ObjectStore::List(const std::string& folder) {
  SHOAL_ASSIGN_OR_RETURN(const auto entries, ListWithInfo(folder));
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const auto& [name, info] : entries) names.push_back(name);
  return names;
}

absl::StatusOr<std::map<std::string, std::optional<FileInfo>>> ObjectStore::ListWithInfo(
    const std::string& folder) {
  SHOAL_ASSIGN_OR_RETURN(const auto bucket, BucketOf(folder));
  arrow::fs::FileSelector selector;
  selector.base_dir = InnerPath(folder);
  // Otherwise Arrow's client for Google leaves out each folder that no object of its own marks.
  selector.recursive = LocationOf(folder) == Location::kGoogle;
  std::vector<arrow::fs::FileInfo> listed;
  SHOAL_RETURN_IF_ERROR(Ask("list", folder, listed, [&] { return bucket->GetFileInfo(selector); }));
  std::map<std::string, std::optional<FileInfo>> entries;
  for (const arrow::fs::FileInfo& entry : listed) {
    const std::vector<std::string> steps =
        absl::StrSplit(entry.path().substr(selector.base_dir.size()), '/', absl::SkipEmpty());
    if (steps.empty()) continue;
    // Some tools mark a folder with an empty object of its name, so a folder wins.
    if (entry.IsDirectory() || steps.size() > 1) entries[steps[0]] = FileInfo{.is_folder = true};
    entries.try_emplace(steps[0], InfoOfObject(entry));
  }
  return entries;
}

absl::StatusOr<std::unique_ptr<FileWriter>> ObjectStore::Create(const std::string& path) {
  return RefuseToWrite(path);
}

absl::Status ObjectStore::Remove(const std::string& path) { return RefuseToWrite(path); }

absl::StatusOr<arrow::fs::FileInfo> ObjectStore::Find(const std::string& path) {
  SHOAL_ASSIGN_OR_RETURN(const auto bucket, BucketOf(path));
  arrow::fs::FileInfo info;
  SHOAL_RETURN_IF_ERROR(
      Ask("open", path, info, [&] { return bucket->GetFileInfo(InnerPath(path)); }));
  if (info.type() != arrow::fs::FileType::NotFound) return info;
  return Error(absl::StatusCode::kNotFound, "cannot open %s: there is no such object", path);
}

absl::StatusOr<std::shared_ptr<arrow::fs::FileSystem>> ObjectStore::BucketOf(
    const std::string& path) {
  const std::string_view rest = WithoutScheme(path);
  const std::string name(rest.substr(0, rest.find('/')));
  if (name.empty()) {
    return Invalid("%s names no bucket; write %s://BUCKET/PATH", path,
                   path.substr(0, path.find(':')));
  }
  const MutexLock lock(mutex_);
  std::shared_ptr<arrow::fs::FileSystem>& bucket = buckets_[name];
  if (bucket) return bucket;
  // Arrow's own idea of where the authorities are is that of the machine that built it.
  static const arrow::Status trusted = arrow::fs::Initialize({.tls_ca_file_path = CaFile()});
  SHOAL_RETURN_IF_ERROR(ErrorOf("reach", path, trusted));
  SHOAL_RETURN_IF_ERROR(Ask("reach", path, bucket, [&] { return Connect(name); }));
  return bucket;
}

absl::StatusOr<FileSystem*> RemoteFileSystem(Location location) {
  if (location == Location::kS3) return &S3FileSystem();
  return location == Location::kGoogle ? &GoogleFileSystem() : &AzureFileSystem();
}

std::string InnerPath(const std::string& path) {
  std::vector<std::string> steps =
      absl::StrSplit(std::string(WithoutScheme(path)), '/', absl::SkipEmpty());
  // Azure's account follows its container after an @.
  if (!steps.empty()) steps[0] = steps[0].substr(0, steps[0].find('@'));
  return absl::StrJoin(steps, "/");
}

absl::Status ErrorOf(const char* action, const std::string& path, const arrow::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const std::string message = WithoutSignatures(status.message());
  const auto says = [&](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(
        phrases, [&](const char* phrase) { return absl::StrContains(message, phrase); });
  };
  if (says({"Path does not exist", "NO_SUCH_KEY", "NOT_FOUND", "BlobNotFound"})) {
    return Error(absl::StatusCode::kNotFound, "cannot %s %s: there is no such object", action,
                 path);
  }
  if (says({"ACCESS_DENIED", "INVALID_ACCESS_KEY", "SIGNATURE_DOES_NOT_MATCH", "ExpiredToken",
            "InvalidToken", "PERMISSION_DENIED", "UNAUTHENTICATED", "AuthenticationFailed",
            "Authorization", "failed to authenticate"})) {
    return Error(absl::StatusCode::kPermissionDenied, "cannot %s %s: %s (%s)", action, path,
                 RefusalOf(LocationOf(path)), message);
  }
  // A job waits out whatever is UNAVAILABLE, so that must not be what only a person can mend.
  const bool lasts =
      says({"NO_SUCH_BUCKET", "ContainerNotFound", "HTTP status 301", "HTTP status 400",
            "SSL peer certificate", "SSL certificate problem", "SSL CA cert"});
  return Error(status.IsInvalid() ? absl::StatusCode::kInvalidArgument
               : lasts            ? absl::StatusCode::kUnknown
                                  : absl::StatusCode::kUnavailable,
               "cannot %s %s: %s", action, path, message);
}

std::string CaFile() {
  constexpr const char* kDebians = "/etc/ssl/certs/ca-certificates.crt";
  std::string chosen = FirstSet({"AWS_CA_BUNDLE", "SSL_CERT_FILE"});
  return chosen.empty() && access(kDebians, R_OK) == 0 ? kDebians : chosen;
}

std::string FirstSet(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (std::string value = EnvironmentValue(variable); !value.empty()) return value;
  }
  return "";
}

}  // namespace shoal
