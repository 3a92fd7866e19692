#include <netinet/in.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <future>

#include "lib/net/certificates.h"
#include "lib/net/http.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

// Takes one call, and sends whatever bytes the test gives it.
class HttpClientTest : public testing::TestWithParam<decltype(&HttpClient::WithCurl)> {
 protected:
  void Connect(const std::string& scheme, HttpClient::Options options,
               const HttpClient::Sink& sink) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* any = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const Descriptor listener(socket(AF_INET, SOCK_STREAM, 0));
    ASSERT_EQ(bind(listener.get(), any, size), 0);
    ASSERT_EQ(listen(listener.get(), 1), 0);
    ASSERT_EQ(getsockname(listener.get(), any, &size), 0);
    client = ValueOf(GetParam()(
        scheme + "://" + Address{.port = ntohs(address.sin_port)}.ToString(), std::move(options)));
    answer = std::async(std::launch::async, [this, sink] {
      return client->Call({.method = "GET", .path = "/"}, sink);
    });
    peer = Descriptor(accept(listener.get(), nullptr, nullptr));
  }

  void Call(HttpClient::Options options, const HttpClient::Sink& sink) {
    Connect("http", std::move(options), sink);
    std::string request(4096, '\0');
    ASSERT_GT(recv(peer.get(), request.data(), request.size(), 0), 0);
    Send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
  }

  bool Send(const std::string& bytes) const {
    return send(peer.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }

  std::unique_ptr<HttpClient> client;
  std::future<absl::StatusOr<HttpResponse>> answer;
  Descriptor peer{-1};
};

TEST_P(HttpClientTest, APieceArrivesBeforeTheBodyEndsAndAStopEndsTheCall) {
  std::stop_source stop;
  std::promise<std::string> first;
  Call({.timeout = absl::Hours(1), .stop = stop.get_token()}, [&](std::string_view piece) {
    first.set_value(std::string(piece));
    return absl::OkStatus();
  });
  Send("1\r\nx\r\n");
  EXPECT_EQ(first.get_future().get(), "x");
  stop.request_stop();
  EXPECT_THAT(answer.get(), FailsWith("cancelled"));
}

TEST_P(HttpClientTest, AnAnswerThatTricklesForEverRunsOutOfTime) {
  Call({.timeout = absl::Seconds(1)}, nullptr);
  while (answer.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready)
    Send("1\r\nx\r\n");
  EXPECT_THAT(answer.get(), FailsWith("no answer"));
}

TEST_P(HttpClientTest, ABodyThatIsCutShortIsNoAnswer) {
  Call({.timeout = absl::Hours(1)}, nullptr);
  Send("5\r\nxx");
  shutdown(peer.get(), SHUT_RDWR);
  EXPECT_THAT(answer.get(), FailsWith("no answer"));
}

TEST_P(HttpClientTest, NoRequestGoesToAServerWhoseCertificateIsNotTrusted) {
  const Certificates untrusted = Certificates::Make();
  const std::string pem = untrusted.certificate + untrusted.key;
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(
      PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr), X509_free);
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(text.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_server_method()),
                                                                  SSL_CTX_free);
  ASSERT_EQ(SSL_CTX_use_cert_and_key(context.get(), certificate.get(), key.get(), nullptr, 1), 1);
  const std::unique_ptr<SSL, decltype(&SSL_free)> server(SSL_new(context.get()), SSL_free);

  Connect("https", {.timeout = absl::Hours(1)}, nullptr);
  SSL_set_fd(server.get(), peer.get());
  EXPECT_NE(SSL_accept(server.get()), 1);
  EXPECT_EQ(ERR_GET_REASON(ERR_get_error()), SSL_R_TLSV1_ALERT_UNKNOWN_CA);
  shutdown(peer.get(), SHUT_RDWR);
  EXPECT_THAT(answer.get(), FailsWith("no answer"));
}

INSTANTIATE_TEST_SUITE_P(Each, HttpClientTest,
                         testing::Values(HttpClient::WithCpprest, HttpClient::WithCurl),
                         [](const auto& each) { return each.index == 0 ? "Cpprest" : "Curl"; });

TEST(HttpServerTest, OnePortSpeaksBothTlsAndPlainHttp) {
  const Certificates own = Certificates::Make();
  const auto tell = [](const HttpRequest& request) {
    return HttpResponse{.body = (request.is_encrypted ? "tls " : "plain ") + request.body};
  };
  const auto server = ValueOf(HttpServer::Start(ValueOf(Address::Parse(":0")), tell, {.tls = own}));
  const auto call = [&](const std::string& scheme, const std::string& authority) {
    const std::string url = scheme + "://" + Address{.port = server->address().port}.ToString();
    return ValueOf(HttpClient::WithCurl(url, {.timeout = absl::Minutes(1),
                                              .authority = authority,
                                              .server_name = kTlsName}))
        ->Call({.method = "PUT", .path = "/", .body = "body"});
  };
  EXPECT_EQ(ValueOf(call("http", "")).body, "plain body");
  EXPECT_EQ(ValueOf(call("https", own.authority)).body, "tls body");
  EXPECT_THAT(call("https", Certificates::Make().authority), FailsWith("certificate"));
}

}  // namespace
}  // namespace shoal
