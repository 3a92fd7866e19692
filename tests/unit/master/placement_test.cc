#include "master/placement/placement.h"

#include "lib/checkpoint/milestones.h"
#include "lib/spec/spec.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using Copy = pb::PsReport::Partition;

// A new master's placement of 4 partitions, over ps that do as they are told.
class PlacementRig {
 public:
  explicit PlacementRig(const std::string& mode)
      : commit_record_(Later(IndexedCommitRecord({"training.mode=" + mode}))) {}

  // A ps that an earlier master gave a partition to.
  Copy& Claim(MemberId id, int partition, Serial ownership, int64_t version, bool staged = false) {
    ps[id].report.set_incarnation(commit_record_.incarnation());
    Copy& copy = *ps[id].report.mutable_ps()->add_partitions();
    copy.set_id(partition);
    copy.set_ownership(ownership);
    copy.set_state(Copy::SERVING);
    copy.set_version(version);
    copy.set_staged(staged);
    return copy;
  }

  Placement::Outcome Update() {
    now += absl::Seconds(1);
    const Placement::Policy policy{.is_sync = IsSync(commit_record_.job().spec()),
                                   .has_journal = has_journal,
                                   .highest_version = NextMilestone(commit_record_)};
    return placement.Update({policy, ps, commit_record_, static_cast<int>(ps.size()), true, true,
                             now, false, false, copies});
  }

  // One letter for each partition that a ps is to have: Follow, Keep, Restore, or - for "as it is".
  std::string Told(MemberId id) const {
    std::string letters;
    const pb::PsOrders orders = OrdersFor(id);
    for (const auto& order : orders.partitions()) {
      letters += order.has_follow()    ? 'F'
                 : order.has_keep()    ? 'K'
                 : order.has_restore() ? 'R'
                                       : '-';
    }
    return letters;
  }

  // Every ps does at once what it is told. Returns how many copies they have made.
  int Obey() {
    int copied = 0;
    for (auto& [id, member] : ps) {
      const pb::PsOrders orders = OrdersFor(id);
      const Member before = member;
      member.report.mutable_ps()->clear_partitions();
      for (const auto& order : orders.partitions()) {
        Copy& copy = Claim(id, order.id(), order.ownership(), 0);
        if (order.frozen()) copy.set_state(Copy::FROZEN);
        if (order.has_follow()) copy.set_state(Copy::FOLLOWING);
        if (order.has_follow() && FindCopy(before, order.id()) == nullptr) ++copied;
        for (const auto& feed : order.feeds()) copy.add_feeds()->set_number(feed.number());
      }
    }
    return copied;
  }

  int Settle() {
    int copied = 0;
    for (int round = 0; round < 20; ++round) {
      Update();
      copied += Obey();
    }
    return copied;
  }

  // As its ps has last reported it.
  Copy& OwnersCopy(int partition) {
    auto& all = *ps.at(placement.OwnerOf(partition)).report.mutable_ps()->mutable_partitions();
    return *std::ranges::find(all, partition, &Copy::id);
  }

  int SingleCopies() const {
    pb::JobStatus::Copies counts;
    placement.CountCopies(counts);
    return counts.single();
  }

  int copies = 1;
  bool has_journal = false;
  absl::Time now;
  Members ps;

 private:
  static pb::CommitRecord Later(pb::CommitRecord commit_record) {
    commit_record.set_incarnation(5);
    return commit_record;
  }

  pb::PsOrders OrdersFor(MemberId id) const {
    pb::PsOrders orders;
    placement.FillOrders(id, ps, orders);
    return orders;
  }

  const pb::CommitRecord commit_record_;
  SerialSource serials_{commit_record_.incarnation()};
  EventLog events_;

 public:
  Placement placement{commit_record_, serials_, events_, now};
};

TEST(PlacementTest, TheFewestPartitionsMove) {
  PlacementRig rig("async");
  rig.ps[1];
  EXPECT_EQ(rig.Settle(), 0);
  rig.ps[2];
  rig.ps[3];
  EXPECT_EQ(rig.Settle(), 2);
  rig.ps[1].draining = true;
  EXPECT_EQ(rig.Settle(), 2);
  EXPECT_FALSE(rig.placement.Needs(1));
  EXPECT_EQ(rig.Told(2), "--");
}

TEST(PlacementTest, TheHighestClaimantGetsANewNumber) {
  PlacementRig rig("async");
  for (int partition = 0; partition < 3; ++partition) rig.Claim(1, partition, 10, 3);
  rig.Claim(2, 0, 11, 3);
  rig.Claim(2, 1, 9, 3);
  rig.Update();
  EXPECT_EQ(rig.Told(1), "KK");
  EXPECT_EQ(rig.Told(2), "KR");
  EXPECT_EQ(IncarnationOf(rig.placement.OwnershipOf(0)), 5);
}

TEST(PlacementTest, ALostPsCostsItsOwnPartitionsInAsyncModeAndAllInSync) {
  for (const auto& [mode, told] : {std::pair("async", 2), std::pair("sync", 4)}) {
    PlacementRig rig(mode);
    rig.ps[1];
    rig.ps[2];
    rig.Settle();
    rig.ps.erase(2);
    EXPECT_TRUE(rig.Update().voids_assignments);
    EXPECT_EQ(std::ranges::count(rig.Told(1), 'R'), told);
    EXPECT_TRUE(rig.placement.routes().owners().empty());
  }
}

TEST(PlacementTest, ANewSyncMasterRollsBackUnlessTheLaggardsAreStaged) {
  for (const bool staged : {true, false}) {
    PlacementRig rig("sync");
    for (int partition = 0; partition < 3; ++partition) rig.Claim(1, partition, 10, 3);
    rig.Claim(1, 3, 10, 2, staged);
    rig.Update();
    EXPECT_EQ(rig.Told(1), staged ? "KKKK" : "RRRR");
    EXPECT_EQ(rig.placement.committed_version(), staged ? 3 : 0);
  }
}

TEST(PlacementTest, PartitionsAreServedWhileTheyAreCopiedAndThawIfTheirHeirDies) {
  PlacementRig rig("async");
  rig.ps[1];
  rig.Settle();
  rig.ps[2];
  rig.Update();
  ASSERT_EQ(rig.Told(2), "FF");
  EXPECT_TRUE(rig.placement.settled());
  EXPECT_FALSE(rig.placement.MaySave());
  rig.Obey();
  rig.Update();
  EXPECT_FALSE(rig.placement.settled());
  rig.ps.erase(2);
  EXPECT_FALSE(rig.Update().voids_assignments);
  EXPECT_EQ(rig.Told(1), "--KK");
}

TEST(PlacementTest, AnHeirTakesOverOnlyOnceItHasTheLastChanges) {
  PlacementRig rig("async");
  rig.ps[1];
  rig.Settle();
  rig.ps[2];
  for (int round = 0; round < 2; ++round) {
    rig.Update();
    rig.Obey();
  }
  rig.OwnersCopy(3).mutable_feeds(0)->set_is_behind(true);
  rig.Update();
  EXPECT_EQ(rig.Told(2), "FF");
  rig.Obey();
  rig.Update();
  EXPECT_EQ(rig.Told(2), "KK");
}

// Each of 4 ps owns one partition, and follows another.
class TwoCopiesTest : public testing::Test {
 protected:
  TwoCopiesTest() {
    rig.copies = 2;
    for (const MemberId id : {1, 2, 3, 4}) rig.ps[id];
    EXPECT_EQ(rig.Settle(), 4);
  }

  PlacementRig rig{"sync"};
};

TEST_F(TwoCopiesTest, AFollowerTakesOverAndOnlyTheLostCopiesAreMadeAnew) {
  rig.ps.erase(1);
  rig.ps[5];
  const Placement::Outcome outcome = rig.Update();
  EXPECT_TRUE(outcome.voids_assignments);
  EXPECT_FALSE(outcome.rolled_back);
  EXPECT_EQ(rig.Told(2), "K-");
  EXPECT_EQ(rig.SingleCopies(), 2);
  EXPECT_EQ(rig.Settle(), 2);
  EXPECT_EQ(rig.SingleCopies(), 0);
  EXPECT_EQ(rig.placement.PartitionsOf(5), 1);
}

TEST_F(TwoCopiesTest, TheLossOfBothCopiesRollsBack) {
  rig.ps.erase(1);
  rig.ps.erase(2);
  EXPECT_TRUE(rig.Update().rolled_back);
}

TEST_F(TwoCopiesTest, APsThatDrainsLeavesNoPartitionWithOneCopy) {
  rig.ps[1].draining = true;
  for (int round = 0; round < 20; ++round) {
    rig.Update();
    rig.Obey();
    EXPECT_EQ(rig.SingleCopies(), 0);
  }
  EXPECT_FALSE(rig.placement.Needs(1));
}

TEST_F(TwoCopiesTest, AStepIsCommittedOnlyOnceTheFollowersHaveIt) {
  for (int id = 0; id < 4; ++id) rig.OwnersCopy(id).set_staged(true);
  for (const bool awaits : {true, false}) {
    rig.OwnersCopy(2).set_awaits_followers(awaits);
    rig.Update();
    rig.placement.CommitStepIfStaged();
    EXPECT_EQ(rig.placement.committed_version(), awaits ? 0 : 1);
  }
}

TEST_F(TwoCopiesTest, AFollowerThatGetsNowhereIsDroppedUnlessItsOwnerIsSilent) {
  rig.OwnersCopy(0).mutable_feeds(0)->set_is_behind(true);
  for (int second = 0; second < 60; ++second) rig.Update();
  EXPECT_EQ(rig.SingleCopies(), 0);
  rig.ps[1].heard = rig.now;
  rig.Update();
  EXPECT_EQ(rig.SingleCopies(), 1);
}

TEST_F(TwoCopiesTest, APsThatIsNearlyOutOfMemoryGivesUpItsSecondCopies) {
  for (auto& [id, ps] : rig.ps) {
    ps.report.mutable_ps()->set_memory_limit_bytes(100);
    ps.report.mutable_ps()->set_memory_bytes(95);
  }
  rig.Update();
  EXPECT_EQ(rig.SingleCopies(), 4);
}

TEST(PlacementTest, ANewMasterKeepsTheFollowersThatAreStillFed) {
  PlacementRig rig("async");
  rig.copies = 2;
  for (int id = 0; id < 4; ++id) {
    Copy& follower = rig.Claim(2, id, 20 + id, 3);
    follower.set_state(Copy::FOLLOWING);
    follower.set_follows(10);
    if (id == 3) continue;
    Copy::Feed& feed = *rig.Claim(1, id, 10, 3).add_feeds();
    feed.set_number(id == 0 ? 99 : 20 + id);
    feed.set_is_in_step(true);
  }
  rig.Update();
  EXPECT_EQ(rig.Told(1), "KKK");
  EXPECT_EQ(rig.Told(2), "FFK");
}

// Ps 1 has partitions 0 and 1 at entry 5, and ps 2 has the others at entry 6.
class InheritedJournalTest : public testing::Test {
 protected:
  InheritedJournalTest() {
    rig.has_journal = true;
    for (int id = 0; id < 4; ++id) rig.Claim(1 + id / 2, id, 10, 0).set_sequence(5 + id / 2);
    for (const MemberId id : {1, 2}) TailOf(id).set_era(9);
    TailOf(1).mutable_state()->set_sequence(5);
    pb::JournalEntry& entry = *TailOf(2).add_entries();
    entry.set_sequence(6);
    entry.mutable_change()->set_sequence(6);
    entry.mutable_change()->set_version(4);
  }

  pb::JournalTail& TailOf(MemberId id) {
    return *rig.ps[id].report.mutable_ps()->mutable_journal();
  }

  PlacementRig rig{"async"};
};

TEST_F(InheritedJournalTest, ItGoesUpToTheNewestEntryThatAnyPartitionHasFollowed) {
  const pb::JournalTail journal = rig.Update().journal.value_or(pb::JournalTail());
  EXPECT_EQ(journal.state().version(), 4);
  EXPECT_EQ(journal.entries_size(), 1);
}

TEST_F(InheritedJournalTest, ALostEntryRollsBack) {
  TailOf(2).clear_entries();
  EXPECT_TRUE(rig.Update().rolled_back);
}

TEST_F(InheritedJournalTest, CopiesOfTwoErasRollBack) {
  *TailOf(1).mutable_entries() = TailOf(2).entries();
  TailOf(2).set_era(8);
  EXPECT_TRUE(rig.Update().rolled_back);
}

TEST_F(InheritedJournalTest, APsThatMayStillObeyTheOldMasterIsWaitedFor) {
  rig.ps[2].report.set_incarnation(4);
  EXPECT_FALSE(rig.Update().voids_assignments);
  rig.ps[2].report.set_incarnation(5);
  EXPECT_TRUE(rig.Update().journal.has_value());
}

}  // namespace
}  // namespace shoal
