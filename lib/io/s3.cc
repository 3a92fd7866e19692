#include "lib/io/s3.h"

#include <arrow/filesystem/s3fs.h>
#include <arrow/io/interfaces.h>

#include "absl/strings/str_cat.h"
#include "lib/base/status.h"
#include "lib/io/object_store.h"
#include "lib/io/s3_client.h"
#include "lib/io/s3_writer.h"

namespace shoal {
namespace {

namespace fs = arrow::fs;

// A client that signs nothing.
S3Client ClientFor(const fs::S3Options& options, const std::string& bucket) {
  const std::string host = options.endpoint_override.empty()
                               ? absl::StrCat("s3.", options.region, ".amazonaws.com",
                                              options.region.starts_with("cn-") ? ".cn" : "")
                               : options.endpoint_override;
  return {.url = absl::StrCat(options.scheme, "://", host, "/", Escaped(bucket)),
          .region = options.region,
          .ca_file = options.tls_ca_file_path};
}

// The key of an object or a folder within its bucket.
std::string KeyOfObject(const std::string& path) {
  const std::string inner = InnerPath(path);
  const size_t slash = inner.find('/');
  return slash == std::string::npos ? "" : inner.substr(slash + 1);
}

// Arrow reads, and an S3Client writes.
class S3 final : public ObjectStore {
 public:
  absl::StatusOr<std::unique_ptr<FileWriter>> Create(const std::string& path) override {
    SHOAL_ASSIGN_OR_RETURN(S3Client client, ClientOf(path));
    return WriteToS3(std::move(client), KeyOfObject(path), path);
  }

  absl::StatusOr<std::vector<std::string>> ListUploads(const std::string& folder) override {
    SHOAL_ASSIGN_OR_RETURN(const S3Client client, ClientOf(folder));
    const std::string prefix = Escaped(JoinPath(KeyOfObject(folder), ""));
    const auto listed = client.Send({"GET", "", "prefix=" + prefix + "&uploads="});
    std::vector<std::string> names;
    // The right to list them is one of its own, which a job can do without.
    if (!listed.ok()) return names;
    for (const std::string& upload : ElementsIn(listed->body, "Upload")) {
      const std::vector<std::string> keys = ElementsIn(upload, "Key");
      const std::vector<std::string> ids = ElementsIn(upload, "UploadId");
      if (keys.empty() || ids.empty()) continue;
      names.push_back(absl::StrCat(keys[0].substr(keys[0].rfind('/') + 1),
                                   std::string(kUnpublishedMark), Escaped(ids[0])));
    }
    return names;
  }

  absl::Status Remove(const std::string& path) override {
    SHOAL_ASSIGN_OR_RETURN(const S3Client client, ClientOf(path));
    S3Client::Request request{"DELETE", KeyOfObject(path)};
    if (const size_t mark = request.key.find(kUnpublishedMark, request.key.rfind('/') + 1);
        mark != std::string::npos) {
      request.query = "uploadId=" + request.key.substr(mark + kUnpublishedMark.size());
      request.key.resize(mark);
    }
    return Within("cannot delete " + path, client.Send(request).status());
  }

 private:
  absl::StatusOr<S3Client> ClientOf(const std::string& path) {
    SHOAL_ASSIGN_OR_RETURN(const auto bucket, BucketOf(path));
    const fs::S3Options options = std::static_pointer_cast<fs::S3FileSystem>(bucket)->options();
    const std::string inner = InnerPath(path);
    S3Client client = ClientFor(options, inner.substr(0, inner.find('/')));
    client.credentials = [options] {
      return S3Client::Credentials{options.GetAccessKey(), options.GetSecretKey(),
                                   options.GetSessionToken()};
    };
    return client;
  }

  arrow::Result<std::shared_ptr<fs::FileSystem>> Connect(const std::string& bucket) override {
    constexpr int kTries = 6;
    ARROW_RETURN_NOT_OK(fs::EnsureS3Initialized());
    // The client makes as many connections at once as this pool could have threads.
    ARROW_RETURN_NOT_OK(arrow::io::SetIOThreadPoolCapacity(kMostRequestsAtOnce));
    fs::S3Options options = fs::S3Options::Defaults();
    options.region = FirstSet({"AWS_REGION", "AWS_DEFAULT_REGION"});
    if (options.region.empty()) options.region = "us-east-1";
    if (std::string endpoint = FirstSet({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
        !endpoint.empty()) {
      if (endpoint.starts_with("http://")) options.scheme = "http";
      if (const size_t scheme = endpoint.find("://"); scheme != std::string::npos)
        endpoint.erase(0, scheme + 3);
      options.endpoint_override = endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
    }
    options.tls_ca_file_path = CaFile();
    const absl::StatusOr<std::string> region = ClientFor(options, bucket).FindRegion();
    if (!region.ok()) return arrow::Status::IOError(MessageOf(region.status()));
    options.region = *region;
    options.connect_timeout = 10;
    options.request_timeout = 30;
    options.retry_strategy = fs::S3RetryStrategy::GetAwsStandardRetryStrategy(kTries);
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
