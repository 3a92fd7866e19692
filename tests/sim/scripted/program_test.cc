// Programs that meet one fault at a chosen moment.
#include "lib/spec/member_name.h"
#include "sdk/client/connection.h"
#include "sdk/client/conversions.h"
#include "tests/sim/counting_sub_model.h"
#include "tests/sim/program_node.h"
#include "tests/sim/scenario.h"
#include "tests/support/matchers.h"

namespace shoal::sim {
namespace {

using testing::Each;
using testing::ElementsAre;

// Enough keys to reach every partition.
constexpr int kKeys = 16;

class SimulatedProgramTest : public testing::Test {
 protected:
  using Worker = std::function<absl::Status(ProgramNode&, Client&)>;

  // Each worker process runs `worker` once, between connecting and closing.
  void RunJob(std::vector<std::string> changes, const Worker& worker) {
    changes.insert(changes.begin(), {"worker.replicas=1", "checkpoint.everySeconds=600"});
    const Program program = [&](ProgramNode& node) -> absl::Status {
      if (node.role == Role::kModelServer) return node.Serve(server_for(node));
      SHOAL_ASSIGN_OR_RETURN(Client client, node.Connect());
      SHOAL_RETURN_IF_ERROR(worker(node, client));
      return client.Close();
    };
    EXPECT_THAT(cluster.emplace(world, ProgramJobWith(changes), program).RunUntilSucceeded(),
                IsOk());
    cluster.reset();
  }

  static absl::StatusOr<Variable> DeclareCounts(Client& client) {
    return client.Declare({"counts", Type::kFloat32, {0}, Kind::kHashed64});
  }

  static Ids Keys() {
    Ids keys;
    for (int key = 0; key < kKeys; ++key) keys.emplace_back(key);
    return keys;
  }

  World world{/*seed=*/1, /*verbose=*/false};
  std::function<ModelServer(ProgramNode&)> server_for;
  std::optional<Cluster> cluster;
};

TEST_F(SimulatedProgramTest, AWriteThatIsStagedButNeverCommittedLeavesNothing) {
  int processes = 0;
  std::vector<double> found;
  RunJob({"ps.replicas=2"}, [&](ProgramNode& node, Client& client) -> absl::Status {
    SHOAL_ASSIGN_OR_RETURN(const Variable counts, DeclareCounts(client));
    SHOAL_RETURN_IF_ERROR(counts.Add(Keys(), Filled(kKeys, 1)));
    if (++processes == 1) {
      world.Cut(node, *cluster->master(), kLease);
      world.After(kLease / 2, node, [&] { world.kill(node); });
      return counts.Add(Keys(), Filled(kKeys, 100));
    }
    SHOAL_ASSIGN_OR_RETURN(const Tensor values, counts.Pull(Keys()));
    found = values.ToDoubles();
    return absl::OkStatus();
  });
  EXPECT_EQ(found, std::vector<double>(kKeys, 2));
}

TEST_F(SimulatedProgramTest, ANewMasterKeepsEveryWriteAndRefusesTheOldEra) {
  std::vector<double> found;
  RunJob({"ps.replicas=2"}, [&](ProgramNode& node, Client& client) -> absl::Status {
    SHOAL_ASSIGN_OR_RETURN(const Variable counts, DeclareCounts(client));
    SHOAL_RETURN_IF_ERROR(counts.Add(Keys(), Filled(kKeys, 1)));
    SHOAL_RETURN_IF_ERROR(client.Save());
    SHOAL_RETURN_IF_ERROR(counts.Add(Keys(), Filled(kKeys, 10)));
    VariableSpec unsaved{"scratch", Type::kFloat32, {0}, Kind::kHashed64};
    unsaved.saved = false;
    SHOAL_ASSIGN_OR_RETURN(const Variable scratch, client.Declare(unsaved));
    SHOAL_RETURN_IF_ERROR(scratch.Add(Keys(), Filled(kKeys, 1)));
    world.kill(*cluster->master());
    while (!cluster->seen.contains(pb::Event::TookOver)) node.Sleep(kLease);
    EXPECT_TRUE(IsRestored(client.Refresh()));
    // It still has the old routes, which lead to the same ps.
    EXPECT_TRUE(IsRestored(counts.Pull(Keys()).status()));
    EXPECT_TRUE(IsRestored(counts.Add(Keys(), Filled(kKeys, 100))));
    SHOAL_RETURN_IF_ERROR(client.Reconnect());
    SHOAL_ASSIGN_OR_RETURN(const Tensor forgotten, scratch.Pull(Keys()));
    EXPECT_THAT(forgotten.ToDoubles(), Each(0));
    SHOAL_ASSIGN_OR_RETURN(const Tensor values, counts.Pull(Keys()));
    found = values.ToDoubles();
    return absl::OkStatus();
  });
  EXPECT_EQ(found, std::vector<double>(kKeys, 11));
}

TEST_F(SimulatedProgramTest, WhatARestoreHasGivenUpIsNotAdoptedByTheNextMaster) {
  std::vector<double> found;
  RunJob({"ps.replicas=1"}, [&](ProgramNode& node, Client& client) -> absl::Status {
    SHOAL_ASSIGN_OR_RETURN(const Variable counts, DeclareCounts(client));
    SHOAL_RETURN_IF_ERROR(counts.Add(Keys(), Filled(kKeys, 1)));
    SHOAL_RETURN_IF_ERROR(client.Save());
    SHOAL_RETURN_IF_ERROR(counts.Add(Keys(), Filled(kKeys, 10)));
    // The ps never hears of the restore from this master.
    const int ps = cluster->master()->coordinator()->Status().ps().members(0).pid();
    world.Cut(*cluster->master(), *cluster->NodeAt(std::to_string(ps)), absl::Hours(1));
    world.After(kLease / 4, node, [&] { world.kill(*cluster->master()); });
    client.Restore().IgnoreError();
    node.Sleep(3 * kLease);
    SHOAL_RETURN_IF_ERROR(client.Reconnect());
    SHOAL_ASSIGN_OR_RETURN(const Tensor values, counts.Pull(Keys()));
    found = values.ToDoubles();
    return absl::OkStatus();
  });
  EXPECT_EQ(found, std::vector<double>(kKeys, 1));
}

TEST_F(SimulatedProgramTest, AReplacedOwnerThatLivesOnDoesNotHideAWrite) {
  std::vector<double> found;
  const auto worker = [&](ProgramNode& node, Client& writer) -> absl::Status {
    SHOAL_ASSIGN_OR_RETURN(Client reader, node.Connect());
    SHOAL_ASSIGN_OR_RETURN(const Variable written, DeclareCounts(writer));
    SHOAL_ASSIGN_OR_RETURN(const Variable read, DeclareCounts(reader));
    node.Sleep(kLease);
    SHOAL_RETURN_IF_ERROR(read.Pull(Keys()).status());  // It has the routes now.
    // Only the master sees the connection drop.
    MasterNode& master = *cluster->master();
    PsNode& ps =
        cluster->PsAt(std::to_string(master.coordinator()->Status().ps().members(0).pid()));
    world.Cut(master, ps, 2 * kLease);
    node.Sleep(kLease / 50);
    master.OnHangUp(ps);
    node.Sleep(kLease / 20);
    SHOAL_RETURN_IF_ERROR(written.Add(Keys(), Filled(kKeys, 1)));
    SHOAL_RETURN_IF_ERROR(reader.Refresh());
    SHOAL_ASSIGN_OR_RETURN(const Tensor values, read.Pull(Keys()));
    found = values.ToDoubles();
    return absl::OkStatus();
  };
  RunJob({"ps={replicas: 2, copies: 2, partitions: 2}"}, worker);
  EXPECT_EQ(found, std::vector<double>(kKeys, 1));
}

TEST_F(SimulatedProgramTest, ABarrierWaitsForASlowWorkerHoweverLongItTakes) {
  absl::Time last_arrival;
  std::vector<absl::Time> passed;
  RunJob({"worker.replicas=3"}, [&](ProgramNode& node, Client& client) -> absl::Status {
    node.Sleep(IndexIn(node.name) * 5 * kLease);
    last_arrival = world.now();
    SHOAL_RETURN_IF_ERROR(client.Barrier());
    passed.push_back(world.now());
    return absl::OkStatus();
  });
  EXPECT_EQ(passed.size(), 3);
  EXPECT_THAT(passed, Each(testing::Gt(last_arrival)));
}

// Calls a function whenever it computes gradients.
class WatchedSubModel final : public CountingSubModel {
 public:
  explicit WatchedSubModel(std::function<void()> on_backward)
      : on_backward_(std::move(on_backward)) {}

  absl::StatusOr<Gradients> Backward(Client& client, const std::vector<int64_t>& ids,
                                     const Tensor& row_gradients) override {
    on_backward_();
    return CountingSubModel::Backward(client, ids, row_gradients);
  }

 private:
  const std::function<void()> on_backward_;
};

TEST_F(SimulatedProgramTest, APassWhoseServerDiesBeforeItsReplyCountsOnce) {
  ProgramNode* caller = nullptr;
  std::set<int> servers;  // That have computed the pass.
  server_for = [&](ProgramNode& node) {
    const auto on_backward = [&] {
      servers.insert(node.pid);
      if (servers.size() > 1) return;
      world.Cut(node, *caller, absl::Hours(1));
      world.After(kLease / 2, node, [&] { world.kill(node); });
    };
    return ModelServer{"side", std::make_shared<WatchedSubModel>(on_backward), SgdAtRateOne()};
  };
  Tensor passes;
  RunJob({"modelServers=[{name: side, command: [x]}]"},
         [&](ProgramNode& node, Client& client) -> absl::Status {
           caller = &node;
           SHOAL_ASSIGN_OR_RETURN(RemoteModel side, RemoteModel::Open(client, "side"));
           SHOAL_RETURN_IF_ERROR(side.Backward({7}, Filled(1, -1)));
           SHOAL_ASSIGN_OR_RETURN(passes, side.Forward({7}));
           return absl::OkStatus();
         });
  EXPECT_EQ(servers.size(), 2);
  EXPECT_THAT(passes.ToDoubles(), ElementsAre(1));
}

TEST_F(SimulatedProgramTest, APassThatWaitsOnTwoStreamsIsAnsweredOnBothAndCountsOnce) {
  server_for = [](ProgramNode& /*node*/) {
    return ModelServer{.name = "side",
                       .model = std::make_shared<CountingSubModel>(),
                       .optimizer = SgdAtRateOne(),
                       .backward = {.window = 2, .wait = std::chrono::seconds(1)}};
  };
  Tensor passes;
  RunJob({"modelServers=[{name: side, command: [x]}]"},
         [&](ProgramNode& node, Client& client) -> absl::Status {
           pb::Question question;
           question.set_servers("side");
           SHOAL_ASSIGN_OR_RETURN(const pb::Answer answer,
                                  client.connection().session().Ask(question));
           pb::PassRequest request;
           request.set_era(answer.era());
           request.mutable_id()->set_client(77);
           request.mutable_id()->set_number(1);
           request.add_ids(7);
           *request.mutable_gradients() = ToProto(Filled(1, -1));
           pb::PassReply reply;
           const std::array streams = {node.NewClient(kPassMethod, ""),
                                       node.NewClient(kPassMethod, "")};
           for (const auto& stream : streams) stream->Send(answer.servers(0), request, reply);
           for (const auto& stream : streams)
             EXPECT_EQ(stream->Next(world.now() + 5 * kLease).kind,
                       RpcClient::Event::Kind::kMessage);
           SHOAL_ASSIGN_OR_RETURN(RemoteModel side, RemoteModel::Open(client, "side"));
           SHOAL_ASSIGN_OR_RETURN(passes, side.Forward({7}));
           return absl::OkStatus();
         });
  EXPECT_THAT(passes.ToDoubles(), ElementsAre(1));
}

}  // namespace
}  // namespace shoal::sim
