#include "ps/host.h"

#include <cmath>

#include "ps/transfers.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"
#include "worker/exchange.h"

namespace shoal {
namespace {

// A ps that holds both partitions of a linear model, and a worker's view of it.
class Rig {
 public:
  explicit Rig(const std::string& mode = "async", const std::string& wire = "float32")
      : commit_record(IndexedCommitRecord(
            {"ps.partitions=2", "training.mode=" + mode, "training.precision.wire=" + wire})) {
    keys_[0].Build(std::vector<Key>{KeysIn(0, 2, 2)[0], KeysIn(0, 2, 2)[1], KeysIn(1, 2, 1)[0]}, 2);
    routes_.add_addresses("ps");
    for (int id = 0; id < 2; ++id) {
      routes_.add_owners(0);
      routes_.add_ownerships(1);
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

  pb::PsRequest Pull(std::optional<int64_t> version = {}) {
    exchange_.Begin(routes_);
    exchange_.AddPull(keys_, version, false);
    return exchange_.calls()[0].request;
  }
  pb::PsRequest Push(int64_t task) {
    exchange_.Begin(routes_);
    exchange_.AddPush(
        keys_,
        {.batch = {task, 0}, .trained = 3, .values = {.tables = {{1, 2, 3}}, .dense = {4, 5}}});
    return exchange_.calls()[0].request;
  }

  pb::PsReply Serve(const pb::PsRequest& request) {
    pb::PsReply reply;
    EXPECT_TRUE(host.Serve(request, reply));
    return reply;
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

 private:
  MemoryFiles files_;
  const Output output_{files_, "out"};
  Exchange exchange_{1, commit_record.job().spec(), commit_record.blueprint().layout(),
                     baseline::kKernels};
  std::vector<KeySet> keys_{1};
  pb::Routes routes_;
};

TEST(HostTest, AMalformedPushChangesNothing) {
  using Push = pb::Push&;
  const auto keys = [](Push push) { return push.mutable_slice()->mutable_tables(0); };
  const std::function<void(Push)> faults[] = {
      [](Push p) { p.mutable_tables(0)->mutable_values()->RemoveLast(); },
      [](Push p) { p.mutable_tables(0)->set_values(2, NAN); },
      [](Push p) { p.set_dense(1, INFINITY); },
      [](Push p) { p.add_dense(0); },
      [](Push p) { p.clear_tables(); },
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
  Rig rig;
  const std::string before = rig.Serve(rig.Pull()).DebugString();
  for (const auto& fault : faults) {
    pb::PsRequest request = rig.Push(0);  // A good push, which must not be applied either.
    fault(*request.add_pushes() = rig.Push(1).pushes(0));
    const pb::PsReply reply = rig.Serve(request);
    EXPECT_EQ(reply.refusal(), pb::PsReply::MALFORMED) << request.DebugString();
    EXPECT_THAT(reply.message(), testing::StartsWith("bad push: "));
  }
  EXPECT_EQ(rig.Serve(rig.Pull()).DebugString(), before);
  EXPECT_EQ(rig.Report().rows(), 0);
  rig.Serve(rig.Push(0));
  EXPECT_EQ(rig.Report().rows(), 3);
}

TEST(HostTest, APullSeesThePushesOfItsOwnRequest) {
  Rig apart;
  apart.Serve(apart.Push(0));
  apart.Serve(apart.Push(1));
  Rig together;
  pb::PsRequest request = together.Pull();
  for (const int task : {0, 1}) request.MergeFrom(together.Push(task));
  EXPECT_EQ(together.Serve(request).pulls(0).DebugString(),
            apart.Serve(apart.Pull()).pulls(0).DebugString());
}

TEST(HostTest, APullThatMayWaitCannotGoWithAPush) {
  Rig rig("sync");
  pb::PsRequest request = rig.Pull(1);
  request.MergeFrom(rig.Push(0));
  EXPECT_EQ(rig.Serve(request).refusal(), pb::PsReply::MALFORMED);
}

TEST(HostTest, ANarrowWireCarriesHalfTheBytesAndIsCheckedAlike) {
  Rig wide;
  wide.Serve(wide.Push(0));
  Rig narrow("async", "bfloat16");
  pb::PsRequest push = narrow.Push(0);
  EXPECT_TRUE(push.pushes(0).tables(0).values().empty());
  narrow.Serve(push);
  EXPECT_EQ(narrow.Serve(narrow.Pull()).pulls(0).tables(0).narrow_values().size(), 3 * 2);
  pb::PsRequest exact = narrow.Pull();
  exact.mutable_pulls(0)->set_for_prediction(true);
  EXPECT_EQ(narrow.Serve(exact).DebugString(), wide.Serve(wide.Pull()).DebugString());

  for (const char* dense : {"12", "12\xc0\x7f"}) {  // One too few, and a NaN.
    push.mutable_pushes(0)->set_narrow_dense(dense);
    EXPECT_EQ(narrow.Serve(push).refusal(), pb::PsReply::MALFORMED);
  }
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
  EXPECT_FALSE(rig.host.Serve(rig.Pull(1), reply));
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
