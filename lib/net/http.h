#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "lib/net/address.h"
#include "lib/net/certificates.h"

namespace shoal {

struct HttpRequest {
  std::string method;
  std::string path;  // A server's handler gets it without the query.
  std::string authorization;
  std::string body;
  std::string content_type = "application/json";

  // The rest is for a server's handler.
  std::string query;
  std::string host;  // The Host header.
  bool is_encrypted = false;
  // The server speaks TLS, yet this came over the network in the clear.
  bool is_exposed = false;
};

struct HttpResponse {
  // {"error": {"code": CODE, "message": MESSAGE}}
  static HttpResponse Error(int status, const std::string& code, const std::string& message);

  // The error for a request whose path takes another method.
  static HttpResponse Only(const std::string& method, const HttpRequest& request);

  // The message of such a body, or else the status in words.
  std::string ErrorMessage() const;

  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  std::string allow;  // With status 405.
  std::optional<absl::Duration> retry_after;
  std::vector<std::pair<std::string, std::string>> headers;  // Any others, for a server to send.
};

// Serves HTTP/1.1, with bounds on headers, bodies, connections and idle time.
class HttpServer {
 public:
  // Called on several threads at once. It may wait briefly.
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  struct Options {
    int threads = 4;
    int connections = 256;
    // With these the port speaks TLS to whoever begins with that, and plain HTTP to the rest.
    std::optional<Certificates> tls;
  };

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const Address& address, Handler handler,
                                                           const Options& options);

  // Lets the answers that are under way go out.
  virtual ~HttpServer() = default;

  virtual Address address() const = 0;

  // Goes on for `linger`, but ends each connection with its next answer, so that clients move away.
  // Then it stops listening, and waits at most `timeout` for the requests that have begun.
  virtual void Drain(absl::Duration linger, absl::Duration timeout) = 0;
};

// Thread-safe.
class HttpClient {
 public:
  struct Options {
    absl::Duration timeout;   // For a whole call, however the answer trickles in.
    std::string ca_file;      // With https: the only authority that is trusted.
    std::stop_token stop;     // Ends every call.
    std::string authority;    // It is as `ca_file`, but in PEM. Only libcurl takes it.
    std::string server_name;  // What the certificate must be for, if not the URL's host.
  };

  static constexpr size_t kLargestResponse = 64 << 20;

  // Takes the next piece of a body. An error ends the call.
  using Sink = std::function<absl::Status(std::string_view)>;

  // `url` is like http://127.0.0.1:8080. Only libcurl can dial an IPv6 address.
  static absl::StatusOr<std::unique_ptr<HttpClient>> WithCpprest(const std::string& url,
                                                                 Options options);
  static absl::StatusOr<std::unique_ptr<HttpClient>> WithCurl(const std::string& url,
                                                              Options options);
  virtual ~HttpClient() = default;

  // Any answer is OK, whatever its status. No answer is UNAVAILABLE, or through libcurl
  // UNAUTHENTICATED if the server's certificate is not trusted. With a `sink`, the body of a 200
  // goes there as it arrives.
  virtual absl::StatusOr<HttpResponse> Call(const HttpRequest& request, const Sink& sink) = 0;
  absl::StatusOr<HttpResponse> Call(const HttpRequest& request) { return Call(request, nullptr); }
};

}  // namespace shoal
