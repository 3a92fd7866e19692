#include "ps/feed.h"

#include "tests/unit/ps/rig.h"

namespace shoal {
namespace {

using Held = pb::PsReport::Partition;

// An owner of two partitions, and a ps that is to follow both under the number 2.
class FeedRig : public HostRig {
 public:
  explicit FeedRig(const std::string& mode = "async") : HostRig(mode) {
    for (pb::PsOrders::Partition& own : *orders.mutable_partitions()) {
      own.set_saves(false);
      own.add_feeds()->set_number(2);
      own.mutable_feeds(0)->set_start(pb::PsOrders::Partition::Feed::FROM_NOTHING);
      pb::PsOrders::Partition& other = *followers_orders.add_partitions();
      other.set_id(own.id());
      other.set_ownership(2);
      other.set_saves(true);
      other.mutable_follow()->set_address("ps");
    }
    Obey();
    follower.Obey(followers_orders);
  }

  pb::FeedRequest Ask() const { return follower.Ask("ps", std::array{0, 1}); }

  // One request, and its reply if there is one.
  bool PassPiece() {
    if (!host.ServeFeeds(Ask(), Attachment::OnHeap, reply, changes)) return false;
    std::ranges::move(follower.Follow(reply, changes.values()), std::back_inserter(files));
    return true;
  }
  void CatchUp() {
    for (int pieces = 0; PassPiece(); ++pieces) ASSERT_LT(pieces, 10);
  }

  // Leaves in `reply` the piece that has a follower's first push.
  void SendPushWithoutDelivering() {
    CatchUp();
    Serve(Push(0));
    host.ServeFeeds(Ask(), Attachment::OnHeap, reply, changes);
  }

  Held FollowersCopy() const {
    pb::PsReport report;
    follower.Describe(report);
    return report.partitions(0);
  }

  void Promote() {
    for (pb::PsOrders::Partition& order : *followers_orders.mutable_partitions()) {
      order.clear_follow();
      order.set_keep(2);
      order.set_ownership(3);
      routes.set_ownerships(order.id(), 3);
    }
    follower.Obey(followers_orders);
  }

  std::vector<float> WeightsOnFollower() {
    const RigRequest pull = Pull();
    pb::PsReply answer;
    Attachment weights;
    CallerMemory stream;
    EXPECT_TRUE(follower.Serve({pull.message, {}, stream, Attachment::OnHeap}, answer, weights));
    return {weights.values().begin(), weights.values().end()};
  }

  bool IsAnswered(const RigRequest& request) {
    pb::PsReply answer;
    Attachment weights;
    return TryToServe(request, answer, weights);
  }

  // A program's first two entries: a variable, and the write that Write() stages.
  static pb::JournalEntry Entry(int64_t sequence) {
    pb::JournalEntry entry;
    entry.set_sequence(sequence);
    if (sequence == 1) entry.mutable_declare()->set_name("v");
    if (sequence == 1) return entry;
    *entry.mutable_write() = Write().message.variables().shares(0).write().id();
    entry.add_staged_on(0);
    return entry;
  }
  static RigRequest Write() {
    RigRequest request;
    request.message.set_job_id(1);
    pb::VariableRequest::Share& share = *request.message.mutable_variables()->add_shares();
    share.set_ownership(1);
    share.mutable_write()->mutable_id()->set_client(7);
    share.mutable_write()->mutable_id()->set_number(1);
    return request;
  }

  Host follower{1, host.config()};
  pb::PsOrders followers_orders;
  std::vector<SnapshotFile> files;
  // The last that was passed.
  pb::FeedReply reply;
  Attachment changes;
};

TEST(FeedTest, TrainingGoesOnWhileACopyIsMadeAndTheCopyHasTheSameBits) {
  FeedRig rig;
  rig.Serve(rig.Push(0));
  rig.PassPiece();
  EXPECT_EQ(rig.FollowersCopy().state(), Held::LOADING);
  rig.Serve(rig.Push(1));
  rig.Serve(rig.Push(2));
  rig.CatchUp();
  EXPECT_EQ(rig.FollowersCopy().state(), Held::FOLLOWING);
  EXPECT_EQ(rig.FollowersCopy().version(), 3);
  const std::vector<float> weights = rig.WeightsFrom(rig.Pull());
  rig.Promote();
  EXPECT_EQ(rig.WeightsOnFollower(), weights);
}

TEST(FeedTest, AFollowerCatchesUpWithWorkersThatAreFasterThanItsFeed) {
  Partition partition(ConfigOf(IndexedCommitRecord({"ps.partitions=64"})), 0);
  Feed feed(1, /*is_in_step=*/false, {});
  const std::vector<float> values(100'000);
  for (int64_t pieces = 0; !feed.is_in_step(); feed.Confirm(++pieces)) {
    ASSERT_LT(pieces, 100);
    while (feed.has_begun() && !feed.is_backed_up())
      feed.Log({}, [&](ChangeLog& log) { log.AddGradient({.dense = values}, 0); });
    feed.Next(partition, {}, /*may_take_records=*/true);
  }
}

TEST(FeedTest, ASnapshotThatWaitsItsTurnPinsNothingAndStillGetsOn) {
  Partition partition(ConfigOf(IndexedCommitRecord({})), 0);
  Feed feed(1, /*is_in_step=*/false, {});
  EXPECT_THAT(feed.Next(partition, {}, /*may_take_records=*/false)->records, testing::IsEmpty());
  EXPECT_TRUE(feed.Confirm(1));
  EXPECT_FALSE(feed.has_begun());
}

TEST(FeedTest, AFollowerLacksAtMostOneCallOfEachStream) {
  FeedRig rig;
  rig.CatchUp();
  EXPECT_TRUE(rig.IsAnswered(rig.Push(0)));
  EXPECT_FALSE(rig.IsAnswered(rig.Push(1)));
  EXPECT_EQ(rig.Report().partitions(0).version(), 1);
  rig.CatchUp();
  EXPECT_TRUE(rig.IsAnswered(rig.Push(1)));
}

TEST(FeedTest, NothingWaitsForAFollowerThatTheMasterHasDropped) {
  FeedRig rig;
  rig.CatchUp();
  rig.Serve(rig.Push(0));
  for (auto& order : *rig.orders.mutable_partitions()) order.clear_feeds();
  rig.Obey();
  EXPECT_TRUE(rig.IsAnswered(rig.Push(1)));
}

TEST(FeedTest, APieceThatIsLostIsSentAgainAndOneThatIsRepeatedCountsOnce) {
  FeedRig rig;
  rig.SendPushWithoutDelivering();
  ASSERT_TRUE(rig.PassPiece());
  rig.follower.Follow(rig.reply, rig.changes.values());
  EXPECT_EQ(rig.FollowersCopy().state(), Held::FOLLOWING);
  EXPECT_EQ(rig.FollowersCopy().version(), 1);
}

TEST(FeedTest, ChangesThatAreCutShortFailTheCopy) {
  FeedRig rig;
  rig.SendPushWithoutDelivering();
  rig.reply.mutable_pieces(0)->set_change_floats(rig.reply.pieces(0).change_floats() - 2);
  rig.follower.Follow(rig.reply, rig.changes.values());
  EXPECT_EQ(rig.FollowersCopy().state(), Held::FAILED);
}

TEST(FeedTest, ACopyStandsStillWhileItsPsWaitsForAMaster) {
  FeedRig rig;
  rig.SendPushWithoutDelivering();
  rig.follower.StopServing();
  rig.follower.Follow(rig.reply, rig.changes.values());
  EXPECT_EQ(rig.FollowersCopy().version(), 0);
}

TEST(FeedTest, LanesThatWereStagedBeforeACopyAreInIt) {
  FeedRig rig("sync");
  rig.Serve(rig.Push(0));
  rig.Serve(rig.Push(1));
  rig.CatchUp();
  EXPECT_TRUE(rig.FollowersCopy().staged());
}

TEST(FeedTest, AStepAwaitsItsFollower) {
  FeedRig rig("sync");
  rig.CatchUp();
  rig.Serve(rig.Push(0));
  rig.CatchUp();
  rig.Serve(rig.Push(1));
  EXPECT_TRUE(rig.Report().partitions(0).awaits_followers());
  rig.host.TakeNews();
  rig.CatchUp();
  EXPECT_FALSE(rig.Report().partitions(0).awaits_followers());
  EXPECT_TRUE(rig.host.TakeNews());
}

TEST(FeedTest, TheFollowerSavesOnceItHasReachedTheSavesVersion) {
  FeedRig rig;
  rig.CatchUp();
  rig.Serve(rig.Push(0));
  rig.orders.mutable_save()->set_attempt(5);
  rig.orders.mutable_save()->set_version(1);
  *rig.followers_orders.mutable_save() = rig.orders.save();
  EXPECT_THAT(rig.host.Obey(rig.orders).files, testing::IsEmpty());
  EXPECT_THAT(rig.follower.Obey(rig.followers_orders).files, testing::IsEmpty());
  rig.CatchUp();
  ASSERT_EQ(rig.files.size(), 1);
  EXPECT_THAT(rig.files[0].partitions, testing::ElementsAre(0, 1));
}

TEST(FeedTest, AnOwnerThatHasBeenCopiedWritesABaseNext) {
  FeedRig rig;
  for (auto& order : *rig.orders.mutable_partitions()) order.set_saves(true);
  const std::string committed = rig.SaveOnto("").file().name();
  const Serial attempt = rig.orders.save().attempt();
  rig.orders.clear_save();
  rig.Obey();
  rig.Serve(rig.Push(0));
  rig.CatchUp();
  rig.orders.mutable_save()->set_attempt(attempt);
  EXPECT_TRUE(rig.SaveOnto(committed).is_base());
}

TEST(FeedTest, AWriteIsAnsweredOnlyOnceTheFollowerHasItOnWhicheverStreamItComes) {
  FeedRig rig;
  rig.CatchUp();
  EXPECT_FALSE(rig.IsAnswered(FeedRig::Write()));
  rig.memory = {};
  EXPECT_FALSE(rig.IsAnswered(FeedRig::Write()));
  rig.CatchUp();
  EXPECT_TRUE(rig.IsAnswered(FeedRig::Write()));
}

TEST(FeedTest, ACopyThatHasMissedAWriteFailsRatherThanLeaveItOut) {
  FeedRig rig;
  rig.CatchUp();
  rig.IsAnswered(FeedRig::Write());
  for (const int sequence : {1, 2}) *rig.followers_orders.add_journal() = FeedRig::Entry(sequence);
  rig.Promote();
  EXPECT_EQ(rig.FollowersCopy().state(), Held::FAILED);
}

}  // namespace
}  // namespace shoal
