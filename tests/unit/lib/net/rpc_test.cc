#include "lib/net/rpc.h"

#include <thread>

#include "lib/base/clock.h"
#include "proto/ps.pb.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using Kind = RpcClient::Event::Kind;

class Echo final : public RpcHandler {
 public:
  explicit Echo(std::shared_ptr<RpcPeer> peer) : peer_(std::move(peer)) {}
  RpcMessage& inbox() override { return message_; }
  void OnMessage() override { peer_->Send(message_); }

 private:
  const std::shared_ptr<RpcPeer> peer_;
  pb::Values message_;
};

class RpcTest : public testing::Test {
 protected:
  RpcClient::Event Call(RpcClient& client, int floats) {
    pb::Values request;
    request.mutable_values()->Resize(floats, 1);
    client.Send(address, request, reply);
    return client.Next(absl::InfiniteFuture());
  }

  std::unique_ptr<RpcServer> server =
      ValueOf(RpcServer::Start({.token = "secret",
                                .threads = 2,
                                .methods = {{"/test/Echo", [](std::shared_ptr<RpcPeer> peer) {
                                               return std::make_unique<Echo>(std::move(peer));
                                             }}}}));
  const std::string address = server->address().ToString();
  pb::Values reply;
  const std::unique_ptr<RpcClient> good = RpcClient::Create("/test/Echo", "secret");
};

TEST_F(RpcTest, CarriesMessagesBeyondGrpcsUsualLimit) {
  for (const int floats : {1, 5'000'000, 0}) {
    ASSERT_EQ(Call(*good, floats).kind, Kind::kMessage);
    EXPECT_EQ(reply.values_size(), floats);
  }
}

TEST_F(RpcTest, RefusesAWrongTokenAndAnUnknownMethod) {
  EXPECT_TRUE(absl::IsUnauthenticated(Call(*RpcClient::Create("/test/Echo", "secreT"), 1).status));
  EXPECT_TRUE(absl::IsUnimplemented(Call(*RpcClient::Create("/test/Other", "secret"), 1).status));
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

}  // namespace
}  // namespace shoal
