// The only file that knows cpprestsdk. This keeps its U() macro from being defined.
#define _TURN_OFF_PLATFORM_STRING  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
#include <cpprest/http_client.h>
#include <pplx/threadpool.h>

#include <cstdlib>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/mutex.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/net/http.h"

namespace shoal {
namespace {

// The result of `task`, or what it threw. The library's own timeout is only for silence.
template <typename T>
T Await(const pplx::task<T>& task, absl::Time deadline, const std::stop_token& stop) {
  struct Signal {
    Mutex mutex;
    ConditionVariable changed;
    bool done ABSL_GUARDED_BY(mutex) = false;
  };
  const auto signal = std::make_shared<Signal>();
  task.then([signal](const pplx::task<T>& ended) {
    try {
      ended.wait();
    } catch (...) {  // An exception that nobody has looked at ends the process.
    }
    const MutexLock lock(signal->mutex);
    signal->done = true;
    signal->changed.notify_all();
  });
  const MutexLock lock(signal->mutex);
  const auto is_done = [&] {
    signal->mutex.AssertHeld();
    return signal->done;
  };
  if (signal->changed.wait_until(signal->mutex, stop, ToSteady(deadline), is_done) &&
      Now() < deadline)
    return task.get();
  throw std::runtime_error(stop.stop_requested() ? "cancelled" : "timed out");
}

web::http::http_request Convert(const HttpRequest& request, const std::string& server_name) {
  web::http::http_request outgoing(request.method);
  outgoing.set_request_uri(request.path);
  if (!request.authorization.empty()) {
    outgoing.headers().add(web::http::header_names::authorization, request.authorization);
  }
  outgoing.headers().add(web::http::header_names::user_agent, "shoal");
  // The library checks a certificate against this header.
  if (!server_name.empty()) outgoing.headers().add(web::http::header_names::host, server_name);
  if (!request.body.empty()) {
    // As bytes, because the overload for strings casts its buffer to an unrelated type.
    outgoing.set_body(std::vector<unsigned char>(request.body.begin(), request.body.end()));
    outgoing.headers().set_content_type(request.content_type);
  }
  return outgoing;
}

class CpprestClient final : public HttpClient {
 public:
  CpprestClient(const std::string& url, Options options,
                const web::http::client::http_client_config& config)
      : url_(url), options_(std::move(options)), client_(url, config) {}

  absl::StatusOr<HttpResponse> Call(const HttpRequest& request, const Sink& sink) override {
    if (options_.stop.stop_requested()) return NoAnswer("cancelled");
    const absl::Time deadline = Now() + options_.timeout;
    const pplx::cancellation_token_source cancellation;
    absl::Cleanup hang_up = [&] { cancellation.cancel(); };
    try {
      const web::http::http_response incoming =
          Await(client_.request(Convert(request, options_.server_name), cancellation.get_token()),
                deadline, options_.stop);
      HttpResponse response{.status = incoming.status_code(),
                            .content_type = incoming.headers().content_type()};
      if (int seconds = 0; incoming.headers().match(web::http::header_names::retry_after, seconds))
        response.retry_after = absl::Seconds(seconds);
      const Sink collect = [&](std::string_view piece) {
        response.body += piece;
        return response.body.size() > kLargestResponse ? NoAnswer("it is too large")
                                                       : absl::OkStatus();
      };
      SHOAL_RETURN_IF_ERROR(
          Drain(incoming, sink && response.status == 200 ? sink : collect, deadline));
      std::move(hang_up).Cancel();
      return response;
    } catch (const std::exception& error) {
      return NoAnswer(error.what());
    }
  }

 private:
  absl::Status Drain(const web::http::http_response& incoming, const Sink& sink,
                     absl::Time deadline) const {
    auto body = incoming.body().streambuf();
    // A read waits for all that it asks for, so first wait for one byte, and then take what is
    // there.
    for (std::string piece;
         Await(body.getc(), deadline, options_.stop) != decltype(body)::traits::eof();) {
      piece.resize(body.in_avail());
      body.getn(reinterpret_cast<uint8_t*>(piece.data()), piece.size()).wait();
      SHOAL_RETURN_IF_ERROR(sink(piece));
    }
    Await(incoming.content_ready(), deadline, options_.stop);  // Throws if it was cut short.
    return absl::OkStatus();
  }

  absl::Status NoAnswer(const char* why) const {
    return Error(absl::StatusCode::kUnavailable, "no answer from %s: %s", url_, why);
  }

  const std::string url_;
  const Options options_;
  web::http::client::http_client client_;
};

// The file is read for each connection, so it may be replaced.
void TrustOnly(const std::string& ca_file, web::http::client::http_client_config& config) {
  config.set_ssl_context_callback([ca_file](boost::asio::ssl::context& context) {
    SSL_CTX_set_cert_store(context.native_handle(), X509_STORE_new());
    SSL_CTX_load_verify_locations(context.native_handle(), ca_file.c_str(), nullptr);
  });
}

// A cancelled call winds up on the library's threads after Call() has returned. At exit the library
// would drop that work and leak what it holds, so this runs first and lets it finish.
void FinishCancelledCalls() {
  boost::asio::io_context& pool = crossplat::threadpool::shared_instance().service();
  // The library counts one piece of work that never ends, to keep its threads alive.
  pool.get_executor().on_work_finished();
  pool.run_for(std::chrono::seconds(1));  // This returns as soon as no work is left.
  pool.get_executor().on_work_started();
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpClient>> HttpClient::WithCpprest(const std::string& url,
                                                                    Options options) {
  static std::once_flag prepared;
  std::call_once(prepared, [] {
    // The pool's threads would outlive OpenSSL's clean-up at exit.
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
    crossplat::threadpool::initialize_with_threads(2);  // The default is 40.
    std::atexit(FinishCancelledCalls);
  });
  try {
    web::http::client::http_client_config config;
    config.set_timeout(absl::ToChronoMilliseconds(options.timeout));
    config.set_max_redirects(0);  // A redirect would carry the token elsewhere.
    if (!options.ca_file.empty()) TrustOnly(options.ca_file, config);
    return std::make_unique<CpprestClient>(url, std::move(options), config);
  } catch (const std::exception& error) {
    return Invalid("%s is not a URL such as http://127.0.0.1:8080: %s", Quoted(url), error.what());
  }
}

}  // namespace shoal
