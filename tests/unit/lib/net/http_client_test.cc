#include <netinet/in.h>
#include <sys/socket.h>

#include <future>

#include "lib/net/http.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

// Takes one call, and sends whatever bytes the test gives it.
class HttpClientTest : public testing::Test {
 protected:
  void Call(HttpClient::Options options, const HttpClient::Sink& sink) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* any = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const Descriptor listener(socket(AF_INET, SOCK_STREAM, 0));
    ASSERT_EQ(bind(listener.get(), any, size), 0);
    ASSERT_EQ(listen(listener.get(), 1), 0);
    ASSERT_EQ(getsockname(listener.get(), any, &size), 0);
    client = ValueOf(HttpClient::Create(
        "http://" + Address{.port = ntohs(address.sin_port)}.ToString(), std::move(options)));
    answer = std::async(std::launch::async, [this, sink] {
      return client->Call({.method = "GET", .path = "/"}, sink);
    });
    peer = Descriptor(accept(listener.get(), nullptr, nullptr));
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

TEST_F(HttpClientTest, APieceArrivesBeforeTheBodyEndsAndAStopEndsTheCall) {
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

TEST_F(HttpClientTest, AnAnswerThatTricklesForEverRunsOutOfTime) {
  Call({.timeout = absl::Seconds(1)}, nullptr);
  while (answer.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready)
    Send("1\r\nx\r\n");
  EXPECT_THAT(answer.get(), FailsWith("no answer"));
}

TEST_F(HttpClientTest, ABodyThatIsCutShortIsNoAnswer) {
  Call({.timeout = absl::Hours(1)}, nullptr);
  Send("5\r\nxx");
  shutdown(peer.get(), SHUT_RDWR);
  EXPECT_THAT(answer.get(), FailsWith("no answer"));
}

}  // namespace
}  // namespace shoal
