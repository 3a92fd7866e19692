#include "master/workload/concurrency.h"

#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

constexpr int64_t kLate = 1'000'000;

Concurrency WithTwoThreads(std::vector<std::string> changes, int64_t version, int ps) {
  changes.insert(changes.begin(), "training.optimizer={type: adagrad}");
  return Concurrency::For(TestJob(std::move(changes)).spec(),
                          {.version = version, .ps = ps, .threads = 2, .tasks = 100});
}

TEST(ConcurrencyTest, BatchesShareCallsOnlyWithManyPsAndAsTheStepsShrink) {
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

TEST(ConcurrencyTest, ANumberThatIsSetHoldsFromTheStartWithinMaxStaleness) {
  EXPECT_EQ(WithTwoThreads({"training.batchesPerCall=5"}, 0, 1).batches_per_call, 5);
  const Concurrency strict =
      WithTwoThreads({"training.batchesPerCall=5", "training.maxStaleness=9"}, 0, 1);
  EXPECT_EQ(strict.batches_per_call, 2);
  EXPECT_EQ(strict.max_staleness, 9);
}

TEST(ConcurrencyTest, TheLagIsThatOfTheBatchesThatCanBeInFlight) {
  const auto lag = [](std::vector<std::string> changes, int64_t threads, int64_t tasks) {
    return Concurrency::For(TestJob(std::move(changes)).spec(),
                            {.ps = 1, .threads = threads, .tasks = tasks})
        .lag;
  };
  EXPECT_EQ(lag({}, 0, 100), 0);
  EXPECT_EQ(lag({}, 1, 100), 0);
  EXPECT_EQ(lag({}, 32, 100), 31);
  EXPECT_EQ(lag({}, 32, 5), 4);
  EXPECT_EQ(lag({"training.batchesPerCall=4"}, 2, 100), 7);
  EXPECT_EQ(lag({"training.maxStaleness=3"}, 32, 100), 3);
}

TEST(ConcurrencyTest, TheFirstStepsAllowForWorkersThatAreAboutToJoin) {
  const auto lag = [](int64_t version, int64_t threads) {
    const Concurrency::Load load{
        .version = version, .ps = 1, .threads = threads, .planned_threads = 10, .tasks = 100};
    return Concurrency::For(TestJob().spec(), load).lag;
  };
  EXPECT_EQ(lag(/*version=*/0, /*threads=*/2), 9);
  EXPECT_EQ(lag(/*version=*/79, /*threads=*/2), 9);
  EXPECT_EQ(lag(/*version=*/80, /*threads=*/2), 1);
  EXPECT_EQ(lag(/*version=*/0, /*threads=*/12), 11);
}

}  // namespace
}  // namespace shoal
