#include "lib/net/shared_memory.h"

#include <sys/resource.h>
#include <numeric>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "lib/base/clock.h"
#include "tests/support/matchers.h"
#include "tests/unit/lib/net/echo.h"

namespace shoal {
namespace {

// Keeps its callers waiting, and tells a test of them.
class Silent final : public RpcHandler {
 public:
  explicit Silent(std::atomic<int>& streams) : streams_(streams) { Count(1); }
  ~Silent() override { Count(-1); }

  RpcMessage& inbox() override { return message_; }
  void OnMessage(const Attachment& /*attachment*/) override {}

 private:
  void Count(int change) {
    streams_ += change;
    streams_.notify_all();
  }

  std::atomic<int>& streams_;
  pb::Rows message_;
};

// A server on both transports. Only that in shared memory has the methods Local and Silent.
class RpcSharedMemoryTest : public testing::Test {
 protected:
  using Event = RpcClient::Event;

  static std::unique_ptr<RpcClient> ClientFor(const std::string& method,
                                              const std::string& token = "secret") {
    return PreferSharedMemory(method, token, RpcClient::Create(method, token));
  }

  Event Call(RpcClient& client) {
    client.Send(address, reply, reply);
    return client.Next(absl::InfiniteFuture());
  }

  void ExpectEchoes(RpcClient& client) {
    for (const int size : {0, 1, 5, 300'000, 7, 2'000'000, 0, 300'000}) {
      std::vector<float> values(size);
      std::iota(values.begin(), values.end(), 1);
      const std::span<const float> all = values;
      const std::array pieces = {all.first(size / 2), all.subspan(size / 2)};
      pb::Rows request;
      request.mutable_keys()->Resize(size % 1000, size);
      client.SendWith(address, request, pieces, reply);
      const Event event = client.Next(absl::InfiniteFuture());
      ASSERT_EQ(event.kind, Event::Kind::kMessage) << event.status;
      EXPECT_EQ(reply.SerializeAsString(), request.SerializeAsString());
      std::ranges::reverse(values);
      EXPECT_TRUE(std::ranges::equal(event.attachment.values(), values)) << size;
    }
  }

  std::atomic<int> silent_streams = 0;
  const std::unique_ptr<RpcServer> network =
      ValueOf(RpcServer::Start({.token = "secret", .methods = {{"/test/Echo", Echo::Create}}}));
  std::unique_ptr<RpcServer> local = ValueOf(
      StartSharedMemoryServer({.address = network->address(),
                               .token = "secret",
                               .threads = 2,
                               .methods = {{"/test/Echo", Echo::Create},
                                           {"/test/Local", Echo::Create},
                                           {"/test/Silent", [this](const auto& /*peer*/) {
                                              return std::make_unique<Silent>(silent_streams);
                                            }}}}));
  const std::string address = network->address().ToString();
  pb::Rows reply;
};

TEST_F(RpcSharedMemoryTest, CarriesMessagesAndAttachmentsOfAnySize) {
  ExpectEchoes(*ClientFor("/test/Local"));
}

TEST_F(RpcSharedMemoryTest, GrpcCarriesThemAlikeWhereNoMemoryIsShared) {
  local.reset();
  ExpectEchoes(*ClientFor("/test/Echo"));
}

TEST_F(RpcSharedMemoryTest, GrpcTakesOverWhereNoBufferMayBeMade) {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const absl::Cleanup restore = [limit] { setrlimit(RLIMIT_FSIZE, &limit); };
  limit.rlim_cur = 1 << 20;
  setrlimit(RLIMIT_FSIZE, &limit);
  ExpectEchoes(*ClientFor("/test/Echo"));
}

TEST_F(RpcSharedMemoryTest, ServesSeveralClientsAtOnce) {
  std::array<std::jthread, 4> threads;
  for (uint64_t id = 0; id < threads.size(); ++id) {
    threads[id] = std::jthread([&, id] {
      const auto client = ClientFor("/test/Local");
      for (uint64_t call = 0; call < 200; ++call) {
        pb::Rows request;
        pb::Rows answer;
        request.add_keys(id << 32 | call);
        client->Send(address, request, answer);
        ASSERT_EQ(client->Next(absl::InfiniteFuture()).kind, Event::Kind::kMessage);
        ASSERT_THAT(answer.keys(), testing::ElementsAre(id << 32 | call));
      }
    });
  }
}

TEST_F(RpcSharedMemoryTest, AWrongTokenGetsNoAnswerAndThenHearsWhyFromGrpc) {
  const auto client = ClientFor("/test/Echo", "secreT");
  const Event first = Call(*client);
  EXPECT_EQ(first.kind, Event::Kind::kEnded);
  // If the server hangs up before the request is sent, even the first call goes to gRPC.
  EXPECT_TRUE(absl::IsUnauthenticated(first.status) ||
              absl::IsUnauthenticated(Call(*client).status));
}

TEST_F(RpcSharedMemoryTest, AWaitingClientHearsThatItsServerHasGone) {
  const auto client = ClientFor("/test/Silent");
  client->Send(address, reply, reply);
  silent_streams.wait(0);
  local.reset();
  EXPECT_TRUE(absl::IsUnavailable(client->Next(absl::InfiniteFuture()).status));
}

TEST_F(RpcSharedMemoryTest, AWaitingClientTimesOutCanBeWokenAndItsServerHearsThatItHasGone) {
  const auto client = ClientFor("/test/Silent");
  client->Send(address, reply, reply);
  silent_streams.wait(0);
  EXPECT_EQ(client->Next(Now()).kind, Event::Kind::kTimeout);
  const std::jthread waker([&] { client->Wake(); });
  EXPECT_EQ(client->Next(absl::InfiniteFuture()).kind, Event::Kind::kWoken);
  client->Drop(address);
  silent_streams.wait(1);
}

TEST_F(RpcSharedMemoryTest, TheReplyToADroppedCallNeverArrives) {
  const auto client = ClientFor("/test/Local");
  client->Send(address, reply, reply);
  client->Drop(address);
  reply.add_keys(7);
  ASSERT_EQ(Call(*client).kind, Event::Kind::kMessage);
  EXPECT_THAT(reply.keys(), testing::ElementsAre(7));
}

TEST_F(RpcSharedMemoryTest, AnAttachmentOutlivesItsStream) {
  auto client = ClientFor("/test/Local");
  const std::array<float, 2> values = {1, 2};
  const std::array pieces = {std::span<const float>(values)};
  client->SendWith(address, reply, pieces, reply);
  const Attachment kept = client->Next(absl::InfiniteFuture()).attachment;
  local.reset();
  client.reset();
  EXPECT_TRUE(std::ranges::equal(kept.values(), std::array<float, 2>{2, 1}));
}

}  // namespace
}  // namespace shoal
