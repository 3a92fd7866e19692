#include "cli/job_client.h"

#include "absl/time/clock.h"
#include "lib/base/backoff.h"
#include "lib/base/clock.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/io/file_system.h"
#include "lib/net/certificates.h"
#include "lib/net/token.h"
#include "operator/local/run_folder.h"

namespace shoal::cli {
namespace {

constexpr absl::Duration kTimeout = absl::Seconds(5);

absl::StatusOr<Endpoint> Locate(const std::string& run) {
  if (IsUrl(run)) return Endpoint{.url = run.substr(0, run.find('/', run.find("://") + 3))};
  const std::optional<Endpoint> running = RunFolder::FindRunning(RunFolder::For(run));
  if (!running) return Error(absl::StatusCode::kNotFound, "no job is running in %s", run);
  if (running->url.empty())
    return Error(absl::StatusCode::kUnavailable, "the job in %s is still starting", run);
  return *running;
}

std::string TokenFor(const Endpoint& endpoint) {
  return endpoint.token.empty() ? EnvironmentValue(kTokenVariable) : endpoint.token;
}

// With SHOAL_TLS, https trusts the job's own authority in place of the system's.
absl::StatusOr<HttpResponse> Exchange(const std::string& url, const HttpRequest& request) {
  HttpClient::Options options{.timeout = kTimeout};
  const std::string folder = EnvironmentValue(kTlsVariable);
  if (url.starts_with("https://") && !folder.empty()) {
    options.ca_file = JoinPath(folder, "ca.crt");
    options.server_name = kTlsName;
    SHOAL_RETURN_IF_ERROR(Within(kTlsVariable, LocalFileSystem().Stat(options.ca_file).status()));
  }
  const bool is_ipv6 = url.find('[') != std::string::npos;
  SHOAL_ASSIGN_OR_RETURN(const auto client,
                         (is_ipv6 ? HttpClient::WithCurl : HttpClient::WithCpprest)(url, options));
  return client->Call(request);
}

absl::StatusOr<std::string> CallOnce(const std::string& run, HttpRequest request) {
  SHOAL_ASSIGN_OR_RETURN(const Endpoint endpoint, Locate(run));
  const std::string token = TokenFor(endpoint);
  // The token goes only to a master that has asked for it on this kind of connection.
  SHOAL_ASSIGN_OR_RETURN(HttpResponse response, Exchange(endpoint.url, request));
  if (response.status == 401 && !token.empty()) {
    request.authorization = Bearer(token);
    SHOAL_ASSIGN_OR_RETURN(response, Exchange(endpoint.url, request));
  }
  switch (response.status) {
    case 200: return response.body;
    case 400: return absl::InvalidArgumentError(response.ErrorMessage());
    case 401:
      return Error(absl::StatusCode::kUnauthenticated,
                   "the master %s; set %s to the job's, from the file token in its output or the "
                   "Secret NAME-token",
                   token.empty() ? "needs a token" : "refused the token", kTokenVariable);
    case 426:
      return Error(
          absl::StatusCode::kFailedPrecondition,
          "the job has mutualTls, so its token may not cross the network in the clear; use "
          "kubectl port-forward, or else https:// with %s set to a folder that holds the "
          "job's ca.crt",
          kTlsVariable);
    case 503: return absl::UnavailableError(response.ErrorMessage());
    default: return absl::UnknownError(response.ErrorMessage());
  }
}

}  // namespace

bool IsUrl(const std::string& run) {
  return run.starts_with("http://") || run.starts_with("https://");
}

absl::StatusOr<std::string> CallJob(const std::string& run, HttpRequest request) {
  // A locked folder shows that a master is coming. A URL may simply be wrong.
  const absl::Time deadline = Now() + (IsUrl(run) ? absl::Seconds(2) : absl::Seconds(20));
  absl::StatusOr<std::string> body;
  SHOAL_RETURN_IF_ERROR(
      RetryWhileUnavailable(Backoff::Constant(absl::Milliseconds(50)), {.deadline = deadline},
                            [&] { return (body = CallOnce(run, request)).status(); }));
  return body;
}

}  // namespace shoal::cli
