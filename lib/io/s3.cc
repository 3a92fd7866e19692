#include "lib/io/s3.h"

#include <arrow/filesystem/s3fs.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/uri.h>
#include <unistd.h>

#include <atomic>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "lib/base/backoff.h"
#include "lib/base/status.h"
#include "lib/io/object_store.h"

namespace shoal {
namespace {

namespace fs = arrow::fs;

constexpr int kTries = 6;
constexpr Backoff kPutBackoff = {.first = absl::Milliseconds(200), .longest = absl::Seconds(5)};

std::string CaFile() {
  constexpr const char* kDebians = "/etc/ssl/certs/ca-certificates.crt";
  std::string chosen = FirstSet({"AWS_CA_BUNDLE", "SSL_CERT_FILE"});
  return chosen.empty() && access(kDebians, R_OK) == 0 ? kDebians : chosen;
}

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

class S3 final : public ObjectStore {
 public:
  absl::StatusOr<std::unique_ptr<FileWriter>> Create(const std::string& path) override {
    SHOAL_ASSIGN_OR_RETURN(const auto bucket, BucketOf(path));
    return std::make_unique<ObjectWriter>(path, std::static_pointer_cast<fs::S3FileSystem>(bucket),
                                          *this);
  }

  absl::Status Remove(const std::string& path) override {
    SHOAL_ASSIGN_OR_RETURN(const auto bucket, BucketOf(path));
    const absl::Status status = ErrorOf("delete", path, bucket->DeleteFile(InnerPath(path)));
    return absl::IsNotFound(status) ? absl::OkStatus() : status;
  }

 private:
  arrow::Result<std::shared_ptr<fs::FileSystem>> Connect(const std::string& bucket) override {
    ARROW_RETURN_NOT_OK(fs::EnsureS3Initialized());
    // The client makes as many connections at once as this pool could have threads.
    ARROW_RETURN_NOT_OK(arrow::io::SetIOThreadPoolCapacity(kMostRequestsAtOnce));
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
};

}  // namespace

FileSystem& S3FileSystem() {
  static S3& s3 = *new S3;  // It must not be destroyed after CloseS3().
  return s3;
}

void CloseS3() {
  if (fs::IsS3Initialized()) std::ignore = fs::EnsureS3Finalized();
}

}  // namespace shoal
