#include "serve/web/follower.h"

#include <gtest/gtest.h>

namespace shoal {
namespace {

constexpr absl::Time kStart = absl::UnixEpoch();

pb::CommitRecord Checkpoint(int64_t number, uint64_t job_id = 1) {
  pb::CommitRecord commit_record;
  commit_record.set_job_id(job_id);
  commit_record.mutable_checkpoint()->set_number(number);
  return commit_record;
}

// 0 for none.
int64_t Chosen(const Follower& follower, const std::vector<pb::CommitRecord>& all, int second = 0) {
  const pb::CommitRecord* chosen = follower.Choose(all, kStart + absl::Seconds(second));
  return chosen == nullptr ? 0 : chosen->checkpoint().number();
}

TEST(FollowerTest, ItPassesOverAFailureButNeverGoesBehindWhatIsServed) {
  const std::vector all = {Checkpoint(4), Checkpoint(3), Checkpoint(2), Checkpoint(1)};
  Follower follower;
  follower.OnServed(Checkpoint(2));
  EXPECT_EQ(Chosen(follower, all), 4);
  follower.OnFailed(Checkpoint(4), kStart);
  EXPECT_EQ(Chosen(follower, all), 3);
  follower.OnFailed(Checkpoint(3), kStart);
  EXPECT_EQ(Chosen(follower, all), 0);
}

TEST(FollowerTest, AFailureIsTriedAgainEverLessOften) {
  Follower follower;
  int second = 0;
  for (const int wait : {1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300}) {
    follower.OnFailed(Checkpoint(1), kStart + absl::Seconds(second));
    second += wait;
    EXPECT_EQ(Chosen(follower, {Checkpoint(1)}, second - 1), 0);
    EXPECT_EQ(Chosen(follower, {Checkpoint(1)}, second), 1);
  }
}

TEST(FollowerTest, AnotherJobsCheckpointIsNewWhateverItsNumber) {
  Follower follower;
  follower.OnServed(Checkpoint(1));
  EXPECT_EQ(Chosen(follower, {Checkpoint(1)}), 0);
  EXPECT_EQ(Chosen(follower, {Checkpoint(1, /*job_id=*/2)}), 1);
}

}  // namespace
}  // namespace shoal
