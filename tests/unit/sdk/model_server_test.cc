#include <mutex>
#include <thread>

#include "lib/base/clock.h"
#include "sdk/client/connection.h"
#include "sdk/client/conversions.h"
#include "tests/unit/sdk/job_fixture.h"

namespace shoal {
namespace {

using Numbers = std::vector<int64_t>;
using testing::ElementsAre;

// An id's row is the id plus its weight.
class Offsets final : public SubModel {
 public:
  absl::Status Declare(Client& client) override {
    Note("declares in " + client.scope());
    SHOAL_ASSIGN_OR_RETURN(weights_,
                           client.Declare({"offsets", Type::kFloat32, {0}, Kind::kHashed64}));
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> Forward(Client& /*client*/, const Numbers& ids) override {
    if (std::ranges::count(ids, -1) > 0) return absl::InvalidArgumentError("-1 is no id");
    Note("forward " + Tensor::Of({std::ssize(ids)}, ids).ToString());
    SHOAL_ASSIGN_OR_RETURN(Tensor rows, weights_.Pull({ids.begin(), ids.end()}));
    for (size_t i = 0; i < ids.size(); ++i)
      rows.mutable_values<float>()[i] += static_cast<float>(ids[i]);
    return rows;
  }

  absl::StatusOr<Gradients> Backward(Client& /*client*/, const Numbers& ids,
                                     const Tensor& rows) override {
    Note("backward " + Tensor::Of({std::ssize(ids)}, ids).ToString() + ": " + rows.ToString());
    Gradients gradients;
    gradients.Add("offsets", {ids.begin(), ids.end()}, rows);
    return gradients;
  }

  std::vector<std::string> TakeNotes() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(notes_, {});
  }

 private:
  void Note(std::string note) {
    const std::scoped_lock lock(mutex_);
    notes_.push_back(std::move(note));
  }

  Variable weights_;
  std::mutex mutex_;
  std::vector<std::string> notes_;
};

class ModelServerTest : public JobTest {
 protected:
  void SetUp() override {
    client = &Start(2, {"modelServers=[{name: first}, {name: side}]", "modelServers[0].command=[x]",
                        "modelServers[1].command=[x]"});
  }

  std::shared_ptr<Offsets> Launch(Batching batching = {}) {
    auto model = std::make_shared<Offsets>();
    const Identity identity = Named(absl::StrFormat("server-side-%d", servers.size()));
    servers.emplace_back([=](const std::stop_token& leave) {
      EXPECT_THAT(Serve(identity,
                        std::vector<ModelServer>{{"first"},
                                                 {"side", model, {"sgd", 1}, batching, batching}},
                        leave),
                  IsOk());
    });
    return model;
  }

  std::vector<std::string> AwaitServers(int count) {
    pb::Question question;
    question.set_servers("side");
    while (true) {
      const pb::Answer answer = ValueOf(client->connection().session().Ask(question));
      if (answer.servers_size() == count) return {answer.servers().begin(), answer.servers().end()};
    }
  }

  Client* client = nullptr;
  std::vector<std::jthread> servers;
};
ON_ONE_AND_THREE_PS(ModelServerTest);

TEST_P(ModelServerTest, AWindowOfTwoComputesEachIdOnceAndSumsItsGradients) {
  const auto model = Launch({2, std::chrono::hours(1)});
  Client other = Connect(1);
  RemoteModel mine = ValueOf(RemoteModel::Open(*client, "side"));
  RemoteModel theirs = ValueOf(RemoteModel::Open(other, "side"));
  EXPECT_EQ(mine.group_number(), 2);
  auto forward = InBackground([&] { return mine.Forward({1, 2}); });
  EXPECT_TRUE(Waits(forward));
  EXPECT_THAT(theirs.Forward({2, 3}), Holds({2, 3}));
  EXPECT_THAT(forward.get(), Holds({1, 2}));
  auto backward = InBackground([&] { return mine.Backward({1, 2}, Floats({2}, {1, 1})); });
  EXPECT_TRUE(Waits(backward));
  ASSERT_OK(theirs.Backward({2, 3}, Floats({2}, {1, 1})));
  ASSERT_OK(backward.get());
  // Whichever came first leads.
  EXPECT_THAT(model->TakeNotes(),
              ElementsAre("declares in side", testing::AnyOf("forward 1,2,3", "forward 2,3,1"),
                          testing::AnyOf("backward 1,2,3: 1,2,1", "backward 2,3,1: 2,1,1")));
  EXPECT_THAT(ValueOf(client->Find("offsets")).Pull({1, 2, 3}), Holds({-1, -2, -1}));
  EXPECT_EQ(client->version(), 0);

  forward = InBackground([&] { return mine.Forward({-1}); });
  EXPECT_THAT(theirs.Forward({5}), Holds({5}));
  EXPECT_THAT(forward.get(), FailsWith("the model server side: -1 is no id"));
}

TEST_P(ModelServerTest, AWindowThatStaysPartlyEmptyGoesAfterAWhile) {
  const auto model = Launch({100});
  EXPECT_THAT(ValueOf(RemoteModel::Open(*client, "side")).Forward({4, 4}), Holds({4, 4}));
  EXPECT_EQ(model->TakeNotes().back(), "forward 4");
}

TEST_P(ModelServerTest, IdsAreSharedOutAndTheOthersTakeOverFromOneThatGoes) {
  const auto first = Launch();
  const auto second = Launch();
  AwaitServers(2);
  RemoteModel side = ValueOf(RemoteModel::Open(*client, "side"));
  const Numbers ids = {1, 2, 3, 4, 5, 6, 7, 8, 8};
  EXPECT_THAT(side.Forward(ids), Holds({1, 2, 3, 4, 5, 6, 7, 8, 8}));
  EXPECT_EQ(first->TakeNotes().size(), 2);
  EXPECT_EQ(second->TakeNotes().size(), 2);
  servers[0] = {};
  ASSERT_OK(side.Backward(ids, Floats({9}, std::vector(9, 1.0))));
  EXPECT_THAT(side.Forward(ids), Holds({0, 1, 2, 3, 4, 5, 6, 6, 6}));
  EXPECT_THAT(side.Forward({}), Holds({}));
  EXPECT_THAT(side.Backward(ids, Floats({1}, {1})),
              FailsWith("is float32 [1], but must be float32 [9]"));
}

TEST_P(ModelServerTest, ABackwardPassThatIsRetriedWithAnotherServerCountsOnce) {
  Launch();
  Launch();
  pb::PassRequest request;
  request.set_era(client->connection().session().era());
  request.mutable_id()->set_client(77);
  request.mutable_id()->set_number(1);
  request.add_ids(3);
  *request.mutable_gradients() = ToProto(Floats({1}, {1}));
  const auto rpc = RpcClient::Create(kPassMethod, Named("").token);
  for (const std::string& address : AwaitServers(2)) {
    pb::PassReply reply;
    rpc->Send(address, request, reply);
    ASSERT_EQ(rpc->Next(Now() + absl::Minutes(1)).kind, RpcClient::Event::Kind::kMessage);
    EXPECT_EQ(reply.code(), 0);
  }
  EXPECT_THAT(ValueOf(client->Find("offsets")).Pull({3}), Holds({-1}));
}

TEST_P(ModelServerTest, ARestoreFailsWhatIsPendingAndTheServerDeclaresAgain) {
  ASSERT_OK(client->Save());
  const auto model = Launch({2, std::chrono::hours(1)});
  Client other = Connect(1);
  RemoteModel theirs = ValueOf(RemoteModel::Open(other, "side"));
  auto pending = InBackground([&] { return theirs.Forward({1}); });
  EXPECT_TRUE(Waits(pending));
  ASSERT_OK(client->Restore());
  EXPECT_TRUE(IsRestored(pending.get().status()));
  ASSERT_OK(other.Reconnect());
  pending = InBackground([&] { return theirs.Forward({2}); });
  EXPECT_THAT(ValueOf(RemoteModel::Open(*client, "side")).Forward({2}), Holds({2}));
  EXPECT_THAT(pending.get(), Holds({2}));
  EXPECT_THAT(model->TakeNotes(), ElementsAre("declares in side", "declares in side", "forward 2"));
}

TEST_P(ModelServerTest, AnUnknownNameIsRefusedOnBothSides) {
  EXPECT_THAT(RemoteModel::Open(*client, "sid"),
              FailsWith("no model server \"sid\"; did you mean \"side\""));
  EXPECT_THAT(Serve(Named("server-side-0"), std::vector<ModelServer>{{"first"}}),
              FailsWith("\"side\", which this program lacks"));
}

}  // namespace
}  // namespace shoal
