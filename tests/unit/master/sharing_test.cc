#include "master/sharing.h"

#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

constexpr int64_t kLate = 1'000'000;

Sharing WithTwoThreads(std::vector<std::string> changes, int64_t version, int ps) {
  changes.insert(changes.begin(), "training.optimizer={type: adagrad}");
  return Sharing::For(TestJob(std::move(changes)).spec(), version, ps, /*threads=*/2,
                      /*tasks=*/100);
}

TEST(SharingTest, BatchesShareCallsOnlyWithManyPsAndAsTheStepsShrink) {
  EXPECT_EQ(WithTwoThreads({}, kLate, 3).batches_per_call, 1);
  EXPECT_EQ(WithTwoThreads({}, 399, 16).batches_per_call, 1);
  EXPECT_EQ(WithTwoThreads({}, 1600, 16).batches_per_call, 4);
  EXPECT_EQ(WithTwoThreads({}, kLate, 16).batches_per_call, 8);
  EXPECT_EQ(WithTwoThreads({}, kLate, 16).max_staleness, 8 * 2 * 8);
  EXPECT_EQ(WithTwoThreads({"training.scaleByStaleness=true"}, kLate, 16).batches_per_call, 1);
  EXPECT_EQ(
      WithTwoThreads({"training.optimizer.overrides.wide.type=adam"}, kLate, 16).batches_per_call,
      1);
}

TEST(SharingTest, ANumberThatIsSetHoldsFromTheStartWithinMaxStaleness) {
  EXPECT_EQ(WithTwoThreads({"training.batchesPerCall=5"}, 0, 1).batches_per_call, 5);
  const Sharing strict =
      WithTwoThreads({"training.batchesPerCall=5", "training.maxStaleness=9"}, 0, 1);
  EXPECT_EQ(strict.batches_per_call, 2);
  EXPECT_EQ(strict.max_staleness, 9);
}

TEST(SharingTest, TheLagIsThatOfTheBatchesThatCanBeInFlight) {
  const auto lag = [](std::vector<std::string> changes, int64_t threads, int64_t tasks) {
    return Sharing::For(TestJob(std::move(changes)).spec(), 0, /*ps=*/1, threads, tasks).lag;
  };
  EXPECT_EQ(lag({}, 0, 100), 0);
  EXPECT_EQ(lag({}, 1, 100), 0);
  EXPECT_EQ(lag({}, 32, 100), 31);
  EXPECT_EQ(lag({}, 32, 5), 4);
  EXPECT_EQ(lag({"training.batchesPerCall=4"}, 2, 100), 7);
  EXPECT_EQ(lag({"training.maxStaleness=3"}, 32, 100), 3);
}

}  // namespace
}  // namespace shoal
