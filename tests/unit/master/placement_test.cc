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
  void Claim(MemberId id, int partition, Serial ownership, int64_t version, bool staged = false) {
    Copy& copy = *ps[id].report.mutable_ps()->add_partitions();
    copy.set_id(partition);
    copy.set_ownership(ownership);
    copy.set_state(Copy::SERVING);
    copy.set_version(version);
    copy.set_staged(staged);
  }

  Placement::Outcome Update() {
    now_ += absl::Seconds(1);
    const Placement::Policy policy{.is_sync = IsSync(commit_record_.job().spec()),
                                   .highest_version = NextMilestone(commit_record_)};
    return placement.Update(
        {policy, ps, commit_record_, static_cast<int>(ps.size()), true, true, now_});
  }

  // One letter for each partition that a ps is to have: Keep, Restore, Fetch, or - for "as it is".
  std::string Told(MemberId id) const {
    std::string letters;
    const pb::PsOrders orders = OrdersFor(id);
    for (const auto& order : orders.partitions()) {
      letters += order.has_keep() ? 'K' : order.has_restore() ? 'R' : order.has_fetch() ? 'F' : '-';
    }
    return letters;
  }

  // Returns how many partitions were fetched.
  int Settle() {
    int fetched = 0;
    for (int round = 0; round < 10; ++round) {
      Update();
      for (auto& [id, member] : ps) {
        pb::PsOrders orders = OrdersFor(id);
        std::ranges::sort(*orders.mutable_partitions(), {}, &pb::PsOrders::Partition::id);
        member.report.Clear();
        for (const auto& order : orders.partitions()) {
          Claim(id, order.id(), order.ownership(), 0);
          if (order.has_fetch()) ++fetched;
        }
      }
    }
    return fetched;
  }

  Members ps;

 private:
  static pb::CommitRecord Later(pb::CommitRecord commit_record) {
    commit_record.set_incarnation(5);
    return commit_record;
  }

  pb::PsOrders OrdersFor(MemberId id) const {
    pb::PsOrders orders;
    placement.FillOrders(id, orders);
    return orders;
  }

  const pb::CommitRecord commit_record_;
  SerialSource serials_{commit_record_.incarnation()};
  EventLog events_;
  absl::Time now_;

 public:
  Placement placement{commit_record_, serials_, events_, now_};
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

TEST(PlacementTest, AMoveWhoseTargetDiesIsThawed) {
  PlacementRig rig("async");
  rig.ps[1];
  rig.Settle();
  rig.ps[2];
  rig.Update();
  ASSERT_EQ(rig.Told(2), "F");
  rig.ps.erase(2);
  EXPECT_FALSE(rig.Update().voids_assignments);
  EXPECT_EQ(rig.Told(1), "K---");
}

}  // namespace
}  // namespace shoal
