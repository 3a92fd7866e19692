#include "ps/host.h"

#include <cmath>

#include "tests/unit/ps/rig.h"

namespace shoal {
namespace {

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
  HostRig rig;
  const std::vector<float> before = rig.WeightsFrom(rig.Pull());
  const auto expect_refused = [&](const RigRequest& bad) {
    RigRequest request = rig.Push(0);  // A good push, which must not be applied either.
    request.Add(bad);
    const pb::PsReply reply = rig.Serve(request);
    EXPECT_EQ(reply.refusal(), pb::PsReply::MALFORMED) << request.message.DebugString();
    EXPECT_THAT(reply.message(), testing::StartsWith("bad push: "));
  };
  for (const auto& fault : faults) {
    RigRequest bad = rig.Push(1);
    fault(*bad.message.mutable_pushes(0));
    expect_refused(bad);
  }
  for (const auto& fault : faults_of_values) {
    RigRequest bad = rig.Push(1);
    fault(bad.gradients);
    expect_refused(bad);
  }
  EXPECT_EQ(rig.WeightsFrom(rig.Pull()), before);
  EXPECT_EQ(rig.Report().rows(), 0);
  rig.Serve(rig.Push(0));
  EXPECT_EQ(rig.Report().rows(), 3);
}

TEST(HostTest, APullSeesThePushesOfItsOwnRequest) {
  HostRig apart;
  apart.Serve(apart.Push(0));
  apart.Serve(apart.Push(1));
  HostRig together;
  RigRequest request = together.Pull();
  for (const int task : {0, 1}) request.Add(together.Push(task));
  EXPECT_EQ(together.WeightsFrom(request), apart.WeightsFrom(apart.Pull()));
}

TEST(HostTest, APushThatRefersToItsPullHasNoKeysAndTheSameEffect) {
  HostRig whole;
  HostRig referring;
  for (const int task : {0, 1}) {  // The first makes the rows, and the second finds them.
    whole.Serve(whole.Push(task));
    referring.PullAndTake();
    const RigRequest push = referring.Push(task);
    EXPECT_FALSE(push.message.pushes(0).has_slice());
    EXPECT_EQ(referring.Serve(push).refusal(), pb::PsReply::NONE);
  }
  EXPECT_EQ(referring.PullAndTake(), whole.PullAndTake());
}

TEST(HostTest, APushThatRefersToAnyButTheLastPullIsRefusedAndThenSentWhole) {
  HostRig rig;
  rig.PullAndTake();
  const RigRequest late = rig.Push(0);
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
  HostRig rig;
  rig.PullAndTake();
  rig.orders.mutable_partitions(0)->set_ownership(2);
  rig.Obey();
  EXPECT_EQ(rig.Serve(rig.Push(0)).refusal(), pb::PsReply::NOT_OWNER);
}

TEST(HostTest, APushUnderNewRoutesIsWhole) {
  HostRig rig;
  rig.PullAndTake();
  rig.routes.set_revision(2);
  EXPECT_TRUE(rig.Push(0).message.pushes(0).has_slice());
}

TEST(HostTest, APullThatMayWaitCannotGoWithAPush) {
  HostRig rig("sync");
  RigRequest request = rig.Pull(1);
  request.Add(rig.Push(0));
  EXPECT_EQ(rig.Serve(request).refusal(), pb::PsReply::MALFORMED);
}

TEST(HostTest, ANarrowWireCarriesHalfTheBytesAndIsCheckedAlike) {
  HostRig wide;
  wide.Serve(wide.Push(0));
  HostRig narrow("async", "bfloat16");
  RigRequest push = narrow.Push(0);
  EXPECT_EQ(push.gradients.size(), 3);  // For five values.
  narrow.Serve(push);
  EXPECT_EQ(narrow.WeightsFrom(narrow.Pull()).size(), 3);
  RigRequest exact = narrow.Pull();
  exact.message.mutable_pulls(0)->set_for_prediction(true);
  EXPECT_EQ(narrow.WeightsFrom(exact), wide.WeightsFrom(wide.Pull()));

  push.gradients[0] = NAN;
  EXPECT_EQ(narrow.Serve(push).refusal(), pb::PsReply::MALFORMED);
  push.gradients = {0, 0};
  EXPECT_EQ(narrow.Serve(push).refusal(), pb::PsReply::MALFORMED);
}

TEST(HostTest, AnOldOwnershipIsRefused) {
  HostRig rig;
  rig.orders.mutable_partitions(0)->set_ownership(2);
  rig.Obey();
  EXPECT_EQ(rig.Serve(rig.Pull()).refusal(), pb::PsReply::NOT_OWNER);
  EXPECT_EQ(rig.Serve(rig.Push(0)).refusal(), pb::PsReply::NOT_OWNER);
  EXPECT_EQ(rig.Report().partitions(0).version(), 0);
}

TEST(HostTest, NothingIsServedOutOfTouchWithTheMaster) {
  HostRig rig;
  rig.host.StopServing();
  EXPECT_EQ(rig.Serve(rig.Push(0)).refusal(), pb::PsReply::NOT_OWNER);
  rig.Obey();
  EXPECT_EQ(rig.Serve(rig.Push(0)).refusal(), pb::PsReply::NONE);
}

TEST(HostTest, AFrozenPartitionIsNotServedUntilANewNumberThawsIt) {
  HostRig rig;
  rig.Serve(rig.Push(0));
  rig.orders.mutable_partitions(0)->set_frozen(true);
  rig.Obey();
  EXPECT_EQ(rig.Serve(rig.Push(1)).refusal(), pb::PsReply::NOT_OWNER);
  rig.orders.mutable_partitions(0)->set_frozen(false);
  rig.orders.mutable_partitions(0)->set_ownership(3);
  rig.orders.mutable_partitions(0)->set_keep(1);
  rig.Obey();
  EXPECT_EQ(rig.Report().partitions(0).ShortDebugString(),
            "ownership: 3 state: SERVING version: 1");
}

TEST(HostTest, APullForAVersionWaitsForItsCommit) {
  HostRig rig("sync");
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
  HostRig rig;
  const std::string committed = rig.SaveOnto("").file().name();
  rig.Serve(rig.Push(0));
  EXPECT_FALSE(rig.SaveOnto(committed).is_base());
  EXPECT_TRUE(rig.SaveOnto(committed).is_base());  // The increment above was never committed.
}

TEST(HostTest, ASaveIsOneFileAndNoneIfNothingHasChanged) {
  HostRig rig;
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
