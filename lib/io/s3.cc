#include "lib/io/s3.h"

#include <arrow/filesystem/s3fs.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/uri.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "lib/base/backoff.h"
#include "lib/base/mutex.h"
#include "lib/base/status.h"

namespace shoal {
namespace {

namespace fs = arrow::fs;

constexpr int kTries = 6;
constexpr Backoff kPutBackoff = {.first = absl::Milliseconds(200), .longest = absl::Seconds(5)};

std::string FirstSet(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') return value;
  }
  return "";
}

std::string CaFile() {
  constexpr const char* kDebians = "/etc/ssl/certs/ca-certificates.crt";
  std::string chosen = FirstSet({"AWS_CA_BUNDLE", "SSL_CERT_FILE"});
  return chosen.empty() && access(kDebians, R_OK) == 0 ? kDebians : chosen;
}

// Arrow has one code for all of S3's errors.
absl::Status ErrorOf(const char* action, const std::string& path, const arrow::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const auto says = [&](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(
        phrases, [&](const char* phrase) { return absl::StrContains(status.message(), phrase); });
  };
  if (says({"Path does not exist", "NO_SUCH_KEY"})) {
    return Error(absl::StatusCode::kNotFound, "cannot %s %s: there is no such object", action,
                 path);
  }
  if (says({"ACCESS_DENIED", "INVALID_ACCESS_KEY", "SIGNATURE_DOES_NOT_MATCH", "ExpiredToken",
            "InvalidToken"})) {
    return Error(absl::StatusCode::kPermissionDenied,
                 "cannot %s %s: S3 refuses the credentials; check AWS_ACCESS_KEY_ID, "
                 "AWS_SECRET_ACCESS_KEY and what they may do (%s)",
                 action, path, status.message());
  }
  return Error(absl::StatusCode::kUnavailable, "cannot %s %s: %s", action, path, status.message());
}

// bucket/key, as Arrow wants it.
std::string InnerPath(const std::string& path) {
  return absl::StrJoin(absl::StrSplit(path.substr(kS3Scheme.size()), '/', absl::SkipEmpty()), "/");
}

FileInfo InfoFrom(const fs::FileInfo& info) {
  if (info.IsDirectory()) return {.is_folder = true};
  // A listing has milliseconds where a HEAD has seconds.
  const auto modified = std::chrono::floor<std::chrono::seconds>(info.mtime().time_since_epoch());
  return {.size = info.size(), .modified_nanos = std::chrono::nanoseconds(modified).count()};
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
      const arrow::Result<int64_t> got = object_->ReadAt(offset, std::ssize(held_), held_.data());
      held_.resize(got.ok() ? *got : 0);
      held_offset_ = offset;
      SHOAL_RETURN_IF_ERROR(ErrorOf("read", path_, got.status()));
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

class ObjectWriter final : public FileWriter {
 public:
  ObjectWriter(std::string path, std::shared_ptr<fs::S3FileSystem> bucket, FileSystem& files)
      : path_(std::move(path)), bucket_(std::move(bucket)), files_(files) {}

  // Arrow would publish it.
  ~ObjectWriter() override {
    if (upload_ && !upload_->closed()) std::ignore = upload_->Abort();
  }

  void ExpectRivals() override { whole_.emplace(); }

  absl::Status Append(std::string_view bytes) override {
    if (whole_) {
      *whole_ += bytes;
      return absl::OkStatus();
    }
    if (!upload_)
      SHOAL_RETURN_IF_ERROR(
          ErrorOf("write", path_, bucket_->OpenOutputStream(InnerPath(path_)).Value(&upload_)));
    return ErrorOf("write", path_, upload_->Write(bytes.data(), std::ssize(bytes)));
  }

  absl::Status Publish(IfExists /*if_exists*/) override {
    if (whole_) return Within("cannot create " + path_, PutExclusively());
    SHOAL_RETURN_IF_ERROR(Append(""));
    return ErrorOf("write", path_, upload_->Close());
  }

 private:
  absl::Status PutExclusively() {
    const ExclusivePut put = DescribePut();
    bool is_retry = false;
    absl::Status status = RetryWhileUnavailable(kPutBackoff, {.tries = kTries}, [&] {
      absl::Status sent = put.Send(*whole_);
      // It may be that only the answer to an earlier try was lost.
      if (std::exchange(is_retry, true) && absl::IsAlreadyExists(sent) &&
          files_.ReadAll(path_).value_or("") == *whole_)
        return absl::OkStatus();
      return sent;
    });
    // A store that ignores the condition would let two masters write at once.
    static std::atomic<bool> tested = false;
    if (!status.ok() || tested) return status;
    const absl::Status again = put.Send(*whole_);
    tested = absl::IsAlreadyExists(again);
    if (again.ok()) {
      return absl::FailedPreconditionError(
          "this S3 server ignores If-None-Match, which an output needs; upgrade it, or use a "
          "volume");
    }
    return status;
  }

  ExclusivePut DescribePut() const {
    const fs::S3Options options = bucket_->options();
    const std::string host = options.endpoint_override.empty()
                                 ? "s3." + bucket_->region() + ".amazonaws.com"
                                 : options.endpoint_override;
    std::string url = options.scheme + "://" + host;
    for (const absl::string_view step : absl::StrSplit(InnerPath(path_), '/')) {
      absl::StrAppend(&url, "/", arrow::util::UriEscape(std::string(step)));
    }
    return {url,
            bucket_->region(),
            options.GetAccessKey(),
            options.GetSecretKey(),
            options.GetSessionToken(),
            options.tls_ca_file_path};
  }

  const std::string path_;
  const std::shared_ptr<fs::S3FileSystem> bucket_;
  FileSystem& files_;
  std::shared_ptr<arrow::io::OutputStream> upload_;
  std::optional<std::string> whole_;  // If it has rivals.
};

class S3 final : public FileSystem {
 public:
  absl::StatusOr<FileInfo> Stat(const std::string& path) override {
    SHOAL_ASSIGN_OR_RETURN(const fs::FileInfo info, Find(path));
    if (!info.IsFile() || info.size() > 0) return InfoFrom(info);
    const auto within = ListWithInfo(path);
    return within.ok() && !within->empty() ? FileInfo{.is_folder = true} : InfoFrom(info);
  }

  absl::StatusOr<std::unique_ptr<FileReader>> Open(const std::string& path) override {
    SHOAL_ASSIGN_OR_RETURN(const auto bucket, BucketOf(path));
    SHOAL_ASSIGN_OR_RETURN(const fs::FileInfo info, Find(path));
    if (info.IsDirectory()) return Invalid("cannot read %s: it is a folder, not a file", path);
    std::shared_ptr<arrow::io::RandomAccessFile> object;
    SHOAL_RETURN_IF_ERROR(ErrorOf("open", path, bucket->OpenInputFile(info).Value(&object)));
    return std::make_unique<ObjectReader>(path, std::move(object), InfoFrom(info));
  }

  absl::StatusOr<std::unique_ptr<FileWriter>> Create(const std::string& path) override {
    SHOAL_ASSIGN_OR_RETURN(auto bucket, BucketOf(path));
    return std::make_unique<ObjectWriter>(path, std::move(bucket), *this);
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) override {
    SHOAL_ASSIGN_OR_RETURN(const auto entries, ListWithInfo(folder));
    std::vector<std::string> names;
    names.reserve(entries.size());
    for (const auto& [name, info] : entries) names.push_back(name);
    return names;
  }

  absl::StatusOr<std::map<std::string, std::optional<FileInfo>>> ListWithInfo(
      const std::string& folder) override {
    SHOAL_ASSIGN_OR_RETURN(const auto bucket, BucketOf(folder));
    fs::FileSelector selector;
    selector.base_dir = InnerPath(folder);
    std::vector<fs::FileInfo> listed;
    SHOAL_RETURN_IF_ERROR(ErrorOf("list", folder, bucket->GetFileInfo(selector).Value(&listed)));
    std::map<std::string, std::optional<FileInfo>> entries;
    for (const fs::FileInfo& entry : listed) {
      // Some tools mark a folder with an empty object of its name.
      if (entry.IsDirectory() || !entries.contains(entry.base_name()))
        entries[entry.base_name()] = InfoFrom(entry);
    }
    return entries;
  }

  absl::Status Remove(const std::string& path) override {
    SHOAL_ASSIGN_OR_RETURN(const auto bucket, BucketOf(path));
    const absl::Status status = ErrorOf("delete", path, bucket->DeleteFile(InnerPath(path)));
    return absl::IsNotFound(status) ? absl::OkStatus() : status;
  }

 private:
  absl::StatusOr<fs::FileInfo> Find(const std::string& path) {
    SHOAL_ASSIGN_OR_RETURN(const auto bucket, BucketOf(path));
    fs::FileInfo info;
    SHOAL_RETURN_IF_ERROR(ErrorOf("open", path, bucket->GetFileInfo(InnerPath(path)).Value(&info)));
    if (info.type() != fs::FileType::NotFound) return info;
    return Error(absl::StatusCode::kNotFound, "cannot open %s: there is no such object", path);
  }

  // Buckets may be in different regions.
  absl::StatusOr<std::shared_ptr<fs::S3FileSystem>> BucketOf(const std::string& path) {
    const std::string inner = InnerPath(path);
    const std::string name = inner.substr(0, inner.find('/'));
    if (name.empty()) return Invalid("%s names no bucket; write s3://BUCKET/PATH", path);
    const MutexLock lock(mutex_);
    std::shared_ptr<fs::S3FileSystem>& bucket = buckets_[name];
    if (!bucket) SHOAL_RETURN_IF_ERROR(ErrorOf("reach", path, Connect(name).Value(&bucket)));
    return bucket;
  }

  static arrow::Result<std::shared_ptr<fs::S3FileSystem>> Connect(const std::string& bucket) {
    ARROW_RETURN_NOT_OK(fs::EnsureS3Initialized());
    fs::S3Options options = fs::S3Options::Defaults();
    options.region = FirstSet({"AWS_REGION", "AWS_DEFAULT_REGION"});
    if (std::string endpoint = FirstSet({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
        !endpoint.empty()) {
      if (endpoint.starts_with("http://")) options.scheme = "http";
      if (const size_t scheme = endpoint.find("://"); scheme != std::string::npos)
        endpoint.erase(0, scheme + 3);
      options.endpoint_override = endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
      if (options.region.empty()) options.region = "us-east-1";
    } else {
      options.region = fs::ResolveS3BucketRegion(bucket).ValueOr(options.region);
    }
    options.connect_timeout = 10;
    options.request_timeout = 30;
    options.retry_strategy = fs::S3RetryStrategy::GetAwsStandardRetryStrategy(kTries);
    options.allow_delayed_open = true;  // So that a small object takes one request.
    options.background_writes = false;  // They would be queued without a bound.
    options.tls_ca_file_path = CaFile();
    return fs::S3FileSystem::Make(options);
  }

  Mutex mutex_;
  std::map<std::string, std::shared_ptr<fs::S3FileSystem>> buckets_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<FileSystem*> S3FileSystem() {
  static S3& s3 = *new S3;  // It must not be destroyed after CloseS3().
  return &s3;
}

void CloseS3() {
  if (fs::IsS3Initialized()) std::ignore = fs::EnsureS3Finalized();
}

}  // namespace shoal
