#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "lib/base/mutex.h"
#include "lib/net/http.h"
#include "operator/kubernetes/client/object.h"

namespace shoal::kubernetes {

struct Cluster {
  std::string url;
  // A folder with the files `token`, `ca.crt` and `namespace`, as a pod has.
  std::string credentials;
};

// The Kubernetes API. Thread-safe. Its errors are:
//   NOT_FOUND, ALREADY_EXISTS   as they say
//   ABORTED                     a precondition on the UID or the version does not hold
//   OUT_OF_RANGE                the version or the page is too old; list again
//   INVALID_ARGUMENT            the object is not valid
//   RESOURCE_EXHAUSTED          a quota is full
//   PERMISSION_DENIED           by RBAC or by admission
//   UNAVAILABLE                 anything else. A write may have happened all the same.
class Api {
 public:
  struct Options {
    absl::Duration timeout = absl::Seconds(10);
    std::stop_token stop;  // Ends every call.
    // The status is 0 where there was no answer.
    std::function<void(const std::string& method, int status)> on_call;
  };

  static absl::StatusOr<std::unique_ptr<Api>> Connect(const Cluster& cluster, Options options);

  Api(std::unique_ptr<HttpClient> http, std::string token_file, Options options)
      : http_(std::move(http)), token_file_(std::move(token_file)), options_(std::move(options)) {}

  absl::StatusOr<Json> Get(const std::string& path) {
    return Call({.method = "GET", .path = path});
  }
  absl::StatusOr<Json> Create(const Resource& resource, const Json& object);
  absl::StatusOr<Json> Replace(const Resource& resource, const Json& object);

  // A map is a merge patch, and a list is a JSON patch.
  absl::StatusOr<Json> Patch(const std::string& path, const Json& patch);

  // OK too if the object with that UID is gone already.
  absl::Status Delete(const std::string& path, const std::string& uid,
                      std::optional<int> grace_seconds = std::nullopt);

  // Passes on each event until the server ends the watch, which is OK, or sends an error.
  absl::Status Watch(const std::string& path,
                     const std::function<void(const std::string& type, Json object)>& take);

  const std::stop_token& stop() const { return options_.stop; }

 private:
  absl::StatusOr<Json> Call(HttpRequest request);
  // The body of a success, unless it went to `sink`.
  absl::StatusOr<std::string> Send(HttpRequest request, const HttpClient::Sink& sink);
  absl::StatusOr<std::string> Token(bool reread);

  const std::unique_ptr<HttpClient> http_;
  const std::string token_file_;
  const Options options_;

  Mutex mutex_;
  std::string token_ ABSL_GUARDED_BY(mutex_);
  absl::Time token_read_at_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

// One of the files of Cluster::credentials.
absl::StatusOr<std::string> ReadCredential(const std::string& path);

}  // namespace shoal::kubernetes
