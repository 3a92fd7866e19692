#include "master/placement/hand_over.h"

#include "tests/support/matchers.h"

namespace shoal {
namespace {

constexpr absl::Time kNotice = absl::UnixEpoch();

// Returns how many partitions are left when a checkpoint is first wanted, or 0.
int LeftAtCheckpoint(int partitions, absl::Duration each) {
  HandOver hand_over;
  for (int left = partitions; left > 0; --left) {
    const absl::Time now = kNotice + (partitions - left) * each;
    hand_over.Update(left, /*can_move=*/true, now);
    if (hand_over.WantsCheckpoint(now)) return left;
  }
  return 0;
}

TEST(HandOverTest, OnlyOneThatWillNotFitIsInterruptedForACheckpoint) {
  EXPECT_EQ(LeftAtCheckpoint(40, absl::Milliseconds(250)), 0);
  EXPECT_EQ(LeftAtCheckpoint(60, absl::Milliseconds(250)), 57);
}

TEST(HandOverTest, OneThatDoesNotGetGoingHasOneCheckpoint) {
  HandOver hand_over;
  hand_over.Update(8, /*can_move=*/true, kNotice);
  EXPECT_FALSE(hand_over.WantsCheckpoint(kNotice + absl::Seconds(3)));
  EXPECT_TRUE(hand_over.WantsCheckpoint(kNotice + absl::Seconds(4)));
  hand_over.WantNoCheckpoint();
  EXPECT_FALSE(hand_over.WantsCheckpoint(kNotice + absl::Seconds(9)));
}

TEST(HandOverTest, ASlowSaveGivesWayOnlyIfThePartitionsHaveSomewhereToGo) {
  const absl::Time earlier = kNotice - absl::Seconds(1);
  HandOver hand_over;
  hand_over.Update(8, /*can_move=*/false, kNotice);
  EXPECT_FALSE(hand_over.Interrupts(earlier, kNotice + absl::Seconds(3)));
  hand_over.Update(8, /*can_move=*/true, kNotice + absl::Seconds(3));
  EXPECT_TRUE(hand_over.Interrupts(earlier, kNotice + absl::Seconds(3)));
  EXPECT_FALSE(hand_over.Interrupts(kNotice + absl::Seconds(4), kNotice + absl::Seconds(14)));
}

}  // namespace
}  // namespace shoal
