#include "lib/net/rpc.h"

#include <thread>

#include "lib/base/clock.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/unit/lib/net/echo.h"

namespace shoal {
namespace {

using Kind = RpcClient::Event::Kind;

class RpcTest : public testing::Test {
 protected:
  explicit RpcTest(const std::optional<Certificates>& tls = std::nullopt)
      : server(ValueOf(RpcServer::Start({.token = "secret",
                                         .threads = 2,
                                         .methods = {{"/test/Echo", Echo::Create}},
                                         .tls = tls}))),
        good(RpcClient::Create("/test/Echo", "secret", tls)) {}

  RpcClient::Event Call(RpcClient& client, int floats) {
    pb::Rows request;
    request.mutable_values()->Resize(floats, 1);
    client.Send(address, request, reply);
    return client.Next(absl::InfiniteFuture());
  }

  std::unique_ptr<RpcServer> server;
  const std::string address = server->address().ToString();
  pb::Rows reply;
  const std::unique_ptr<RpcClient> good;
};

TEST_F(RpcTest, CarriesMessagesBeyondGrpcsUsualLimit) {
  for (const int floats : {5'000'000, 1, 0}) {
    ASSERT_EQ(Call(*good, floats).kind, Kind::kMessage);
    EXPECT_EQ(reply.values_size(), floats);
  }
}

TEST_F(RpcTest, RefusesAWrongTokenAndAnUnknownMethod) {
  EXPECT_TRUE(absl::IsUnauthenticated(Call(*RpcClient::Create("/test/Echo", "secreT"), 1).status));
  EXPECT_TRUE(absl::IsUnimplemented(Call(*RpcClient::Create("/test/Other", "secret"), 1).status));
}

TEST_F(RpcTest, ACallerWithoutTheTokenHearsWhyHoweverLargeItsMessage) {
  EXPECT_THAT(Call(*RpcClient::Create("/test/Echo", ""), 5'000'000).status,
              FailsWith("needs the job's token"));
}

TEST_F(RpcTest, TheReplyToADroppedCallNeverArrives) {
  ASSERT_EQ(Call(*good, 1).kind, Kind::kMessage);
  good->Send(address, reply, reply);
  good->Drop(address);
  ASSERT_EQ(Call(*good, 2).kind, Kind::kMessage);
  EXPECT_EQ(reply.values_size(), 2);
}

TEST_F(RpcTest, AClientHearsThatItsServerHasGone) {
  ASSERT_EQ(Call(*good, 1).kind, Kind::kMessage);
  server.reset();
  EXPECT_EQ(good->Next(absl::InfiniteFuture()).kind, Kind::kEnded);
}

TEST_F(RpcTest, AnotherThreadCanWakeAClient) {
  EXPECT_EQ(good->Next(Now()).kind, Kind::kTimeout);
  const std::jthread waker([&] { good->Wake(); });
  EXPECT_EQ(good->Next(absl::InfiniteFuture()).kind, Kind::kWoken);
}

TEST_F(RpcTest, ABusyPortIsRefused) {
  EXPECT_THAT(RpcServer::Start({.address = server->address()}), FailsWith("cannot listen"));
}

class RpcTlsTest : public RpcTest {
 protected:
  static const Certificates& Own() {
    static const Certificates own = Certificates::Make();
    return own;
  }

  RpcTlsTest() : RpcTest(Own()) {}

  absl::Status CallWith(const std::optional<Certificates>& tls, const char* token = "secret") {
    return Call(*RpcClient::Create("/test/Echo", token, tls), 1).status;
  }
};

TEST_F(RpcTlsTest, ACallNeedsTheTokenAsWellAsTheCertificate) {
  EXPECT_EQ(Call(*good, 5'000'000).kind, Kind::kMessage);
  EXPECT_TRUE(absl::IsUnauthenticated(CallWith(Own(), "secreT")));
}

TEST_F(RpcTlsTest, AServerRefusesAClientWithoutACertificateFromItsAuthority) {
  Certificates foreign = Certificates::Make();
  foreign.authority = Own().authority;  // The client itself trusts the server.
  EXPECT_TRUE(absl::IsUnavailable(CallWith(foreign)));
  EXPECT_TRUE(absl::IsUnavailable(CallWith(Certificates{.authority = Own().authority})));
  EXPECT_TRUE(absl::IsUnavailable(CallWith(std::nullopt)));
}

TEST_F(RpcTlsTest, AClientRefusesAServerFromAnotherAuthority) {
  Certificates trusts_another = Own();  // The server itself would accept this client.
  trusts_another.authority = Certificates::Make().authority;
  EXPECT_TRUE(absl::IsUnavailable(CallWith(trusts_another)));
}

}  // namespace
}  // namespace shoal
