#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "lib/net/address.h"

namespace shoal {

struct HttpRequest {
  std::string method;
  std::string path;  // Without the query.
  std::string authorization;
  std::string body;
};

struct HttpResponse {
  // {"error": {"code": CODE, "message": MESSAGE}}
  static HttpResponse Error(int status, const std::string& code, const std::string& message);

  // The message of such a body, or else the status in words.
  std::string ErrorMessage() const;

  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  std::string allow;  // With status 405.
};

// Serves HTTP/1.1, with bounds on headers, bodies, connections and idle time.
class HttpServer {
 public:
  // Called on several threads at once. It may wait briefly.
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const Address& address, Handler handler);

  // Lets the answers that are under way go out.
  virtual ~HttpServer() = default;

  virtual Address address() const = 0;
};

class HttpClient {
 public:
  // `url` is like http://127.0.0.1:8080.
  static absl::StatusOr<std::unique_ptr<HttpClient>> Create(const std::string& url,
                                                            absl::Duration timeout);
  virtual ~HttpClient() = default;

  // Any answer is OK, whatever its status. No answer is UNAVAILABLE.
  virtual absl::StatusOr<HttpResponse> Call(const HttpRequest& request) = 0;
};

}  // namespace shoal
