#include <atomic>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <thread>
#include <tuple>

#include "lib/base/clock.h"
#include "lib/base/mutex.h"
#include "lib/base/status.h"
#include "lib/net/connection_limiter.h"
#include "lib/net/http.h"
#include "lib/net/http_stream.h"

namespace shoal {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;

constexpr size_t kFirstRead = 4 << 10;
constexpr size_t kLargestHeader = 16 << 10;
constexpr size_t kLargestBody = 1 << 20;
// Beast has no other limit for a chunk's own header, or for trailers.
constexpr size_t kLargestBuffer = 64 << 10;
constexpr size_t kBodyPerConnection = kLargestBody / 4;  // On average, of a full server.
constexpr size_t kMostDiscarded = 16 << 20;
constexpr std::chrono::seconds kIdleTime(30);

std::optional<asio::ssl::context> TlsContextFor(const std::optional<Certificates>& own) {
  if (!own) return std::nullopt;
  asio::ssl::context context(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  context.use_certificate_chain(asio::buffer(own->certificate));
  context.use_private_key(asio::buffer(own->key), asio::ssl::context::pem);
  return context;
}

// Such as a local job's own calls, or those that `kubectl port-forward` brings into a pod. A mesh's
// sidecar brings others' calls from a loopback address, but not to one.
bool IsFromThisMachine(const tcp::socket& socket) {
  beast::error_code error;
  const asio::ip::address own = socket.local_endpoint(error).address();
  return !error && (own.is_loopback() || own == socket.remote_endpoint(error).address());
}

// What connections share with their server.
struct Traffic {
  void CountAnswering(int change) {
    const MutexLock lock(mutex);
    answering += change;
    changed.notify_all();
  }

  // Returns whether no request was under way by the deadline.
  bool AwaitIdle(absl::Time deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return changed.wait_until(mutex, ToSteady(deadline), [this] {
      mutex.AssertHeld();
      return answering == 0;
    });
  }

  HttpServer::Handler handler;
  ConnectionLimiter limiter;
  std::optional<asio::ssl::context> tls;
  Mutex mutex;
  ConditionVariable changed;
  // A request counts from its first byte to the last byte of its answer.
  int answering ABSL_GUARDED_BY(mutex) = 0;
  std::atomic<bool> draining = false;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, Traffic& traffic)
      : stream_(std::move(socket)), traffic_(traffic) {}
  ~Connection() {
    SetAnswering(false);
    traffic_.limiter.Remove(this);
  }

  void Start() {
    traffic_.limiter.Add(this, [executor = stream_.get_executor(), weak = weak_from_this()] {
      asio::post(executor, [weak] {
        if (const auto self = weak.lock()) self->stream_.tcp().close();
      });
    });
    asio::dispatch(stream_.get_executor(), [self = shared_from_this()] {
      self->traffic_.tls ? self->AwaitGreeting() : self->AwaitRequest();
    });
  }

 private:
  using Parser = http::request_parser<http::string_body>;

  void AwaitGreeting() {
    stream_.tcp().expires_after(kIdleTime);
    beast::async_detect_ssl(stream_.tcp(), buffer_,
                            [self = shared_from_this()](beast::error_code error, bool is_tls) {
                              if (!error) is_tls ? self->ShakeHands() : self->AwaitRequest();
                            });
  }

  void ShakeHands() {
    stream_.Encrypt(*traffic_.tls, buffer_.data(),
                    [self = shared_from_this()](beast::error_code error, size_t used) {
                      self->buffer_.consume(used);
                      if (!error) self->AwaitRequest();
                    });
  }

  void AwaitRequest() {
    if (buffer_.size() > 0) return ReadHeader();
    stream_.tcp().expires_after(kIdleTime);
    stream_.async_read_some(buffer_.prepare(kFirstRead),
                            [self = shared_from_this()](beast::error_code error, size_t size) {
                              self->buffer_.commit(size);
                              if (!error) self->ReadHeader();
                            });
  }

  void SetAnswering(bool answering) {
    if (std::exchange(answering_, answering) != answering)
      traffic_.CountAnswering(answering ? 1 : -1);
  }

  void ReadHeader() {
    SetAnswering(true);
    auto parser = std::make_shared<Parser>();
    parser->header_limit(kLargestHeader);
    parser->body_limit(kLargestBody);
    stream_.tcp().expires_after(kIdleTime);
    // The header goes first, because Beast 1.74 overlooks a declared length over the limit when
    // part of the body arrives with it.
    http::async_read_header(stream_, buffer_, *parser,
                            [self = shared_from_this(), parser](beast::error_code error, size_t) {
                              if (error) return self->Answer(error, *parser);
                              self->InviteBody(parser);
                            });
  }

  // Some clients hold a body back until they are asked for it.
  void InviteBody(const std::shared_ptr<Parser>& parser) {
    constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
    if (!beast::iequals(parser->get()[http::field::expect], "100-continue"))
      return ReadBody(parser);
    asio::async_write(stream_, asio::buffer(kContinue.data(), kContinue.size()),
                      [self = shared_from_this(), parser](beast::error_code error, size_t) {
                        if (!error) self->ReadBody(parser);
                      });
  }

  void ReadBody(const std::shared_ptr<Parser>& parser) {
    if (parser->is_done()) return Answer({}, *parser);
    parser->eager(true);
    traffic_.limiter.SetBufferedBytes(this, parser->get().body().size());
    http::async_read_some(stream_, buffer_, *parser,
                          [self = shared_from_this(), parser](beast::error_code error, size_t) {
                            if (error) return self->Answer(error, *parser);
                            self->ReadBody(parser);
                          });
  }

  static HttpResponse Refusal(beast::error_code error) {
    if (error == http::error::body_limit || error == http::error::buffer_overflow) {
      return HttpResponse::Error(413, "TooLarge", "a request's body may have at most 1 MiB");
    }
    if (error == http::error::header_limit) {
      return HttpResponse::Error(431, "TooLarge", "a request's header may have at most 16 KiB");
    }
    return HttpResponse::Error(400, "BadRequest", "not valid HTTP: " + error.message());
  }

  void Answer(beast::error_code error, Parser& parser) {
    const bool malformed = error.category() == make_error_code(http::error::bad_method).category();
    if (error == http::error::end_of_stream || (error && !malformed)) return;
    traffic_.limiter.OnAnswer(this);
    auto& request = parser.get();
    const bool head = request.method() == http::verb::head;
    const std::string target(request.target());
    const size_t query = std::min(target.find('?'), target.size());
    const bool is_exposed =
        traffic_.tls && !stream_.is_encrypted() && !IsFromThisMachine(stream_.tcp().socket());
    HttpResponse answer =
        error ? Refusal(error)
              : traffic_.handler({.method = head ? "GET" : std::string(request.method_string()),
                                  .path = target.substr(0, query),
                                  .authorization = std::string(request[http::field::authorization]),
                                  .body = std::move(request.body()),
                                  .query = target.substr(std::min(query + 1, target.size())),
                                  .host = std::string(request[http::field::host]),
                                  .is_encrypted = stream_.is_encrypted(),
                                  .is_exposed = is_exposed});
    response_ = {};
    response_.result(answer.status);
    response_.keep_alive(!error && request.keep_alive() && !traffic_.draining);
    response_.set(http::field::content_type, answer.content_type);
    response_.set("X-Content-Type-Options", "nosniff");
    if (is_exposed) response_.set(http::field::upgrade, "TLS/1.2, HTTP/1.1");
    if (answer.status == 401) response_.set(http::field::www_authenticate, "Bearer");
    if (!answer.allow.empty()) response_.set(http::field::allow, answer.allow);
    if (answer.retry_after)
      response_.set(http::field::retry_after,
                    std::to_string(absl::ToInt64Seconds(*answer.retry_after)));
    for (const auto& [name, value] : answer.headers) response_.set(name, value);
    response_.content_length(answer.body.size());
    if (!head) response_.body() = std::move(answer.body);
    stream_.tcp().expires_after(kIdleTime);
    http::async_write(
        stream_, response_, [self = shared_from_this()](beast::error_code failed, size_t) {
          self->SetAnswering(false);
          if (failed) return;
          if (self->response_.keep_alive()) return self->AwaitRequest();
          std::ignore = self->stream_.tcp().socket().shutdown(tcp::socket::shutdown_send, failed);
          self->Discard(kMostDiscarded);
        });
  }

  // Closing with unread input would reset the connection before the client has read the answer.
  void Discard(size_t most) {
    buffer_.clear();
    stream_.tcp().async_read_some(
        buffer_.prepare(kLargestHeader),
        [self = shared_from_this(), most](beast::error_code error, size_t size) {
          if (!error && size < most) self->Discard(most - size);
        });
  }

  HttpStream stream_;
  Traffic& traffic_;
  beast::flat_buffer buffer_{kLargestBuffer};
  http::response<http::string_body> response_;
  bool answering_ = false;
};

class BeastServer final : public HttpServer {
 public:
  // Throws if it cannot listen.
  BeastServer(const Address& address, Handler handler, const Options& options)
      : traffic_{.handler = std::move(handler),
                 .limiter = ConnectionLimiter(options.connections,
                                              options.connections * kBodyPerConnection),
                 .tls = TlsContextFor(options.tls)},
        acceptor_(asio::make_strand(context_),
                  tcp::endpoint(asio::ip::make_address(address.host), address.port)),
        address_{.host = address.host, .port = acceptor_.local_endpoint().port()} {
    Accept();
    for (int i = 0; i < options.threads; ++i) threads_.emplace_back([this] { context_.run(); });
  }

  ~BeastServer() override {
    const MutexLock lock(traffic_.mutex);
    traffic_.AwaitIdle(Now() + absl::Seconds(1));
    context_.stop();
  }

  Address address() const override { return address_; }

  void Drain(absl::Duration linger, absl::Duration timeout) override {
    traffic_.draining = true;
    Pause(linger, {});
    asio::post(acceptor_.get_executor(), [this] {
      beast::error_code ignored;
      std::ignore = acceptor_.close(ignored);
    });
    const absl::Time deadline = Now() + timeout;
    // A request may have arrived that no thread was free to notice, so the server must stay idle.
    constexpr std::chrono::milliseconds kStaysIdle(50);
    const MutexLock lock(traffic_.mutex);
    while (traffic_.AwaitIdle(deadline) &&
           traffic_.changed.wait_for(traffic_.mutex, kStaysIdle) == std::cv_status::no_timeout &&
           Now() < deadline) {
    }
  }

 private:
  void Accept() {
    if (!acceptor_.is_open()) return;
    acceptor_.async_accept(asio::make_strand(context_),
                           [this](beast::error_code error, tcp::socket socket) {
                             if (error) {  // Out of descriptors, most likely.
                               pause_.expires_after(std::chrono::milliseconds(100));
                               return pause_.async_wait([this](beast::error_code) { Accept(); });
                             }
                             std::ignore = socket.set_option(tcp::no_delay(true), error);
                             std::make_shared<Connection>(std::move(socket), traffic_)->Start();
                             Accept();
                           });
  }

  Traffic traffic_;
  asio::io_context context_;
  tcp::acceptor acceptor_;
  asio::steady_timer pause_{acceptor_.get_executor()};
  const Address address_;
  std::vector<std::jthread> threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const Address& address,
                                                              Handler handler,
                                                              const Options& options) {
  try {
    return std::make_unique<BeastServer>(address, std::move(handler), options);
  } catch (const boost::system::system_error& error) {
    return Error(absl::StatusCode::kUnavailable, "cannot listen on %s: %s", address.ToString(),
                 error.code().message());
  }
}

}  // namespace shoal
