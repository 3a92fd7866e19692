// The only file that knows cpprestsdk. This keeps its U() macro from being defined.
#define _TURN_OFF_PLATFORM_STRING  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
#include <cpprest/http_client.h>
#include <pplx/threadpool.h>

#include <mutex>

#include "lib/core/status.h"
#include "lib/core/text.h"
#include "lib/net/http.h"

namespace shoal {
namespace {

namespace http = web::http;

constexpr size_t kLargestResponse = 64 << 20;

class CpprestClient final : public HttpClient {
 public:
  CpprestClient(const std::string& url, const http::client::http_client_config& config)
      : url_(url), client_(url, config) {}

  absl::StatusOr<HttpResponse> Call(const HttpRequest& request) override {
    try {
      http::http_request outgoing(request.method);
      outgoing.set_request_uri(request.path);
      if (!request.authorization.empty()) {
        outgoing.headers().add(http::header_names::authorization, request.authorization);
      }
      if (!request.body.empty()) {
        // As bytes, because the overload for strings casts its buffer to an unrelated type.
        outgoing.set_body(std::vector<unsigned char>(request.body.begin(), request.body.end()));
        outgoing.headers().set_content_type("application/json");
      }
      outgoing.set_progress_handler([](http::message_direction::direction, utility::size64_t size) {
        if (size > kLargestResponse) throw std::length_error("the answer is too large");
      });
      const http::http_response response = client_.request(outgoing).get();
      const std::vector<unsigned char> body = response.extract_vector().get();
      return HttpResponse{.status = response.status_code(),
                          .body = {body.begin(), body.end()},
                          .content_type = response.headers().content_type()};
    } catch (const std::exception& error) {
      return Error(absl::StatusCode::kUnavailable, "no answer from %s: %s", url_, error.what());
    }
  }

 private:
  const std::string url_;
  http::client::http_client client_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpClient>> HttpClient::Create(const std::string& url,
                                                               absl::Duration timeout) {
  static std::once_flag pool_sized;  // The default is 40 threads.
  std::call_once(pool_sized, [] { crossplat::threadpool::initialize_with_threads(2); });
  try {
    http::client::http_client_config config;
    config.set_timeout(absl::ToChronoMilliseconds(timeout));
    config.set_max_redirects(0);  // A redirect would carry the token elsewhere.
    return std::make_unique<CpprestClient>(url, config);
  } catch (const std::exception& error) {
    return Invalid("%s is not a URL such as http://127.0.0.1:8080: %s", Quoted(url), error.what());
  }
}

}  // namespace shoal
