#include "ps/host.h"

#include <cmath>

#include "ps/transfers.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"
#include "worker/exchange.h"

namespace shoal {
namespace {

struct Request {
  void Add(const Request& other) {
    message.MergeFrom(other.message);
    gradients.insert(gradients.end(), other.gradients.begin(), other.gradients.end());
  }

  pb::PsRequest message;
  std::vector<float> gradients;
};

// A ps that holds both partitions of a linear model, and a worker's view of it.
class Rig {
 public:
  explicit Rig(const std::string& mode = "async", const std::string& wire = "float32")
      : commit_record(IndexedCommitRecord(
            {"ps.partitions=2", "training.mode=" + mode, "training.precision.wire=" + wire})) {
    keys_[0].Build(std::vector<Key>{KeysIn(0, 2, 2)[0], KeysIn(0, 2, 2)[1], KeysIn(1, 2, 1)[0]}, 2);
    routes.add_addresses("ps");
    for (int id = 0; id < 2; ++id) {
      routes.add_owners(0);
      routes.add_ownerships(1);
      pb::PsOrders::Partition& order = *orders.add_partitions();
      order.set_id(id);
      order.set_ownership(1);
      order.mutable_restore();
    }
    orders.set_max_staleness(100);
    orders.mutable_save()->set_final_version(8);
    Obey();
  }

  void Obey() {
    const Host::Work work = host.Obey(orders);
    for (const Transfer& transfer : work.transfers) Restore(host, output_, transfer);
    for (const SnapshotFile& file : work.files) Save(host, output_, file);
  }

  std::vector<std::string> Files() { return ValueOf(files_.List("out/checkpoints")); }

  Request Pull(std::optional<int64_t> version = {}) {
    exchange_.Begin(routes);
    exchange_.AddPull(keys_, version, false);
    return Finish();
  }
  Request Push(int64_t task) {
    const BatchGradient gradient{
        .batch = {task, 0}, .trained = 3, .values = {.tables = {{1, 2, 3}}, .dense = {4, 5}}};
    exchange_.Begin(routes);
    exchange_.AddPush(keys_, gradient);
    return Finish();
  }

  // As a worker does before it pushes.
  std::vector<float> PullAndTake() {
    const Request request = Pull();
    PsCall& call = calls_.front();
    EXPECT_TRUE(TryToServe(request, call.reply, call.weights));
    Parameters weights;
    EXPECT_THAT(exchange_.TakePull(0, keys_, weights), IsOk());
    return weights.tables.at(0);
  }

  bool TryToServe(const Request& request, pb::PsReply& reply, Attachment& weights) {
    return host.Serve({request.message, request.gradients, memory, Attachment::OnHeap}, reply,
                      weights);
  }
  pb::PsReply Serve(const Request& request) {
    pb::PsReply reply;
    Attachment weights;
    EXPECT_TRUE(TryToServe(request, reply, weights));
    return reply;
  }
  std::vector<float> WeightsFrom(const Request& request) {
    pb::PsReply reply;
    Attachment weights;
    EXPECT_TRUE(TryToServe(request, reply, weights));
    return {weights.values().begin(), weights.values().end()};
  }

  pb::PsReport Report() const {
    pb::PsReport report;
    host.Describe(report);
    return report;
  }

  // Partition 0 goes to `target`, under ownership 2.
  void MoveTo(Host& target) {
    pb::PsOrders fetch;
    fetch.add_partitions()->set_ownership(2);
    fetch.mutable_partitions(0)->mutable_fetch()->set_ownership(1);
    Fetcher fetcher(target, target.Obey(fetch).transfers.at(0));
    pb::HandOverReply reply;
    do {
      host.HandOver(fetcher.request(), reply);
    } while (fetcher.OnReply(reply));
  }

  pb::PsReport::Saved SaveOnto(const std::string& parent) {
    orders.mutable_save()->set_attempt(orders.save().attempt() + 1);
    for (const int id : {0, 1}) (*orders.mutable_save()->mutable_parents())[id] = parent;
    Obey();
    return Report().save().saved(0);
  }

  const pb::CommitRecord commit_record;
  Host host{1, ConfigOf(commit_record)};
  pb::PsOrders orders;
  pb::Routes routes;
  PullMemory memory;

 private:
  Request Finish() {
    calls_ = exchange_.Finish();
    Request request{calls_.front().request};
    for (const std::span<const float> piece : calls_.front().gradients)
      request.gradients.insert(request.gradients.end(), piece.begin(), piece.end());
    return request;
  }

  MemoryFiles files_;
  const Output output_{files_, "out"};
  Exchange exchange_{1, commit_record.job().spec(), commit_record.blueprint().layout(),
                     baseline::kKernels};
  std::vector<KeySet> keys_{1};
  std::span<PsCall> calls_;
};

TEST(HostTest, AMalformedPushChangesNothing) {
  using Push = pb::Push&;
  const auto keys = [](Push push) { return push.mutable_slice()->mutable_tables(0); };
  const std::function<void(Push)> faults[] = {
      [](Push p) { p.add_uses(1); },
      [](Push p) { p.clear_slice(); },
      [](Push p) { p.clear_versions(); },
      [](Push p) { p.set_trained(-1); },
      [](Push p) { p.mutable_batch()->set_split(-1); },
      [](Push p) { p.mutable_batch()->set_index(2); },
      [](Push p) { p.mutable_slice()->set_partitions(1, 0); },
      [](Push p) { p.mutable_slice()->set_partitions(1, 2); },
      [](Push p) { p.mutable_slice()->clear_ownerships(); },
      [&](Push p) { keys(p)->set_counts(1, UINT32_MAX); },
      [&](Push p) { keys(p)->set_keys(1, keys(p)->keys(0)); },
      [&](Push p) { keys(p)->set_keys(2, keys(p)->keys(0)); },
  };
  using Gradients = std::vector<float>&;
  const std::function<void(Gradients)> faults_of_values[] = {
      [](Gradients g) { g.pop_back(); },
      [](Gradients g) { g.push_back(0); },
      [](Gradients g) { g.back() = NAN; },
      [](Gradients g) { g[2] = INFINITY; },
  };
  Rig rig;
  const std::vector<float> before = rig.WeightsFrom(rig.Pull());
  const auto expect_refused = [&](const Request& bad) {
    Request request = rig.Push(0);  // A good push, which must not be applied either.
    request.Add(bad);
    const pb::PsReply reply = rig.Serve(request);
    EXPECT_EQ(reply.refusal(), pb::PsReply::MALFORMED) << request.message.DebugString();
    EXPECT_THAT(reply.message(), testing::StartsWith("bad push: "));
  };
  for (const auto& fault : faults) {
    Request bad = rig.Push(1);
    fault(*bad.message.mutable_pushes(0));
    expect_refused(bad);
  }
  for (const auto& fault : faults_of_values) {
    Request bad = rig.Push(1);
    fault(bad.gradients);
    expect_refused(bad);
  }
  EXPECT_EQ(rig.WeightsFrom(rig.Pull()), before);
  EXPECT_EQ(rig.Report().rows(), 0);
  rig.Serve(rig.Push(0));
  EXPECT_EQ(rig.Report().rows(), 3);
}

TEST(HostTest, APullSeesThePushesOfItsOwnRequest) {
  Rig apart;
  apart.Serve(apart.Push(0));
  apart.Serve(apart.Push(1));
  Rig together;
  Request request = together.Pull();
  for (const int task : {0, 1}) request.Add(together.Push(task));
  EXPECT_EQ(together.WeightsFrom(request), apart.WeightsFrom(apart.Pull()));
}

TEST(HostTest, APushThatRefersToItsPullHasNoKeysAndTheSameEffect) {
  Rig whole;
  Rig referring;
  for (const int task : {0, 1}) {  // The first makes the rows, and the second finds them.
    whole.Serve(whole.Push(task));
    referring.PullAndTake();
    const Request push = referring.Push(task);
    EXPECT_FALSE(push.message.pushes(0).has_slice());
    EXPECT_EQ(referring.Serve(push).refusal(), pb::PsReply::NONE);
  }
  EXPECT_EQ(referring.PullAndTake(), whole.PullAndTake());
}

TEST(HostTest, APushThatRefersToAnyButTheLastPullIsRefusedAndThenSentWhole) {
  Rig rig;
  rig.PullAndTake();
  const Request late = rig.Push(0);
  rig.Serve(rig.Pull());
  EXPECT_EQ(rig.Serve(late).refusal(), pb::PsReply::UNKNOWN_PULLS);

  rig.PullAndTake();
  rig.memory = {};  // As on a new stream.
  EXPECT_EQ(rig.Serve(rig.Push(0)).refusal(), pb::PsReply::UNKNOWN_PULLS);
  EXPECT_EQ(rig.Report().rows(), 0);
  EXPECT_EQ(rig.Serve(rig.Push(0)).refusal(), pb::PsReply::NONE);
  EXPECT_EQ(rig.Report().rows(), 3);
}

TEST(HostTest, APushThatRefersToItsPullIsHeldToThatPullsOwnership) {
  Rig rig;
  rig.PullAndTake();
  rig.orders.mutable_partitions(0)->set_ownership(2);
  rig.Obey();
  EXPECT_EQ(rig.Serve(rig.Push(0)).refusal(), pb::PsReply::NOT_OWNER);
}

TEST(HostTest, APushUnderNewRoutesIsWhole) {
  Rig rig;
  rig.PullAndTake();
  rig.routes.set_revision(2);
  EXPECT_TRUE(rig.Push(0).message.pushes(0).has_slice());
}

TEST(HostTest, APullThatMayWaitCannotGoWithAPush) {
  Rig rig("sync");
  Request request = rig.Pull(1);
  request.Add(rig.Push(0));
  EXPECT_EQ(rig.Serve(request).refusal(), pb::PsReply::MALFORMED);
}

TEST(HostTest, ANarrowWireCarriesHalfTheBytesAndIsCheckedAlike) {
  Rig wide;
  wide.Serve(wide.Push(0));
  Rig narrow("async", "bfloat16");
  Request push = narrow.Push(0);
  EXPECT_EQ(push.gradients.size(), 3);  // For five values.
  narrow.Serve(push);
  EXPECT_EQ(narrow.WeightsFrom(narrow.Pull()).size(), 3);
  Request exact = narrow.Pull();
  exact.message.mutable_pulls(0)->set_for_prediction(true);
  EXPECT_EQ(narrow.WeightsFrom(exact), wide.WeightsFrom(wide.Pull()));

  push.gradients[0] = NAN;
  EXPECT_EQ(narrow.Serve(push).refusal(), pb::PsReply::MALFORMED);
  push.gradients = {0, 0};
  EXPECT_EQ(narrow.Serve(push).refusal(), pb::PsReply::MALFORMED);
}

TEST(HostTest, AnOldOwnershipIsRefused) {
  Rig rig;
  rig.orders.mutable_partitions(0)->set_ownership(2);
  rig.Obey();
  EXPECT_EQ(rig.Serve(rig.Pull()).refusal(), pb::PsReply::NOT_OWNER);
  EXPECT_EQ(rig.Serve(rig.Push(0)).refusal(), pb::PsReply::NOT_OWNER);
  EXPECT_EQ(rig.Report().partitions(0).version(), 0);
}

TEST(HostTest, NothingIsServedOutOfTouchWithTheMaster) {
  Rig rig;
  rig.host.StopServing();
  EXPECT_EQ(rig.Serve(rig.Push(0)).refusal(), pb::PsReply::NOT_OWNER);
  rig.Obey();
  EXPECT_EQ(rig.Serve(rig.Push(0)).refusal(), pb::PsReply::NONE);
}

TEST(HostTest, AMoveFreezesAPartitionAndANewNumberThawsIt) {
  Rig rig;
  rig.Serve(rig.Push(0));
  Host target(1, rig.host.config());
  rig.MoveTo(target);
  EXPECT_EQ(rig.Serve(rig.Push(1)).refusal(), pb::PsReply::NOT_OWNER);
  rig.orders.mutable_partitions(0)->set_ownership(3);
  rig.orders.mutable_partitions(0)->set_keep(1);
  rig.Obey();
  EXPECT_EQ(rig.Report().partitions(0).ShortDebugString(),
            "ownership: 3 state: SERVING version: 1");
}

TEST(HostTest, StagedLanesMoveWithTheirPartition) {
  Rig rig("sync");
  rig.Serve(rig.Push(0));
  rig.Serve(rig.Push(1));
  Host target(1, rig.host.config());
  rig.MoveTo(target);
  pb::PsReport report;
  target.Describe(report);
  EXPECT_TRUE(report.partitions(0).staged());
}

TEST(HostTest, APullForAVersionWaitsForItsCommit) {
  Rig rig("sync");
  rig.Serve(rig.Push(0));
  rig.Serve(rig.Push(1));
  pb::PsReply reply;
  Attachment weights;
  EXPECT_FALSE(rig.TryToServe(rig.Pull(1), reply, weights));
  rig.orders.set_committed_version(1);
  rig.Obey();
  EXPECT_THAT(rig.Serve(rig.Pull(1)).pulls(0).versions(), testing::ElementsAre(1, 1));
  EXPECT_EQ(rig.Serve(rig.Pull(0)).refusal(), pb::PsReply::VERSION_PASSED);
}

TEST(HostTest, AnIncrementBuildsOnlyOnThePartitionsOwnLastSnapshot) {
  Rig rig;
  const std::string committed = rig.SaveOnto("").file().name();
  rig.Serve(rig.Push(0));
  EXPECT_FALSE(rig.SaveOnto(committed).is_base());
  EXPECT_TRUE(rig.SaveOnto(committed).is_base());  // The increment above was never committed.
}

TEST(HostTest, ASaveIsOneFileAndNoneIfNothingHasChanged) {
  Rig rig;
  const std::string first = rig.SaveOnto("").file().name();
  EXPECT_THAT(rig.Files(), testing::ElementsAre(first));
  EXPECT_EQ(rig.Report().save().saved(1).file().offset(),
            rig.Report().save().saved(0).file().size());
  EXPECT_TRUE(rig.SaveOnto(first).is_unchanged());
  EXPECT_THAT(rig.Files(), testing::ElementsAre(first));

  rig.Serve(rig.Push(0));
  const pb::PsReport::Saved increment = rig.SaveOnto(first);
  EXPECT_FALSE(increment.is_unchanged() || increment.is_base());
  EXPECT_THAT(rig.Files(), testing::ElementsAre(first, increment.file().name()));
}

}  // namespace
}  // namespace shoal
