#include "lib/spec/epoch_shape.h"

#include <set>

#include "lib/base/random.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

// Walks through epoch 1 step by step, and returns how far each task has got.
std::vector<int> WalkSteps(const EpochShape& shape) {
  std::vector<int> next(shape.tasks());
  for (int64_t version = shape.VersionAfter(1); version < shape.VersionAfter(2); ++version) {
    for (int lane = 0; lane < shape.lanes(); ++lane) {
      const std::optional<BatchId> batch = shape.BatchAt(version, lane);
      EXPECT_TRUE(batch || version + 1 == shape.VersionAfter(2));
      if (!batch) continue;
      EXPECT_EQ(shape.LaneOf(batch->split), lane);
      EXPECT_EQ(batch->index, next.at(batch->split - shape.FirstSplitOf(1))++);
    }
  }
  return next;
}

TEST(EpochShapeTest, StepsTakeEveryBatchOnceAndInOrder) {
  pb::TrainingSpec training;
  training.set_mode(pb::TrainingSpec::sync);
  training.set_batch_size(3000);
  for (int lanes = 1; lanes <= 7; ++lanes) {
    training.set_batches_per_step(lanes);
    for (int64_t batches = 1; batches < 150; ++batches) {
      const EpochShape shape = EpochShape::For(batches * 3000 - 1, training);
      ASSERT_EQ(shape.BatchesBefore(shape.tasks()), batches);
      const std::vector<int> taken = WalkSteps(shape);
      for (int64_t task = 0; task < shape.tasks(); ++task)
        ASSERT_EQ(taken[task], shape.BatchesIn(task));
    }
  }
}

TEST(EpochShapeTest, OnlyHugeDataOfNarrowRecordsGetsLongerTasks) {
  pb::TrainingSpec training;
  training.set_batch_size(512);
  const auto records_in_task = [&](int64_t records, std::optional<int64_t> values_each) {
    return 512 * EpochShape::For(records, training, values_each).BatchesIn(0);
  };
  EXPECT_EQ(records_in_task(1 << 28, 40), 1 << 14);
  EXPECT_EQ(records_in_task(1 << 29, 40), 1 << 15);
  EXPECT_EQ(records_in_task(int64_t{1} << 36, 40), 1 << 17);
  EXPECT_EQ(records_in_task(int64_t{1} << 36, 256), 1 << 15);
  EXPECT_EQ(records_in_task(int64_t{1} << 36, 5000), 1 << 14);
  EXPECT_EQ(records_in_task(int64_t{1} << 36, std::nullopt), 1 << 14);
}

TEST(EpochShapeTest, ALedgerThatCountsInEpochsIsUpgradedOnce) {
  const EpochShape shape(/*batches=*/14, /*tasks=*/5, /*lanes=*/0);
  pb::Ledger ledger;
  ledger.set_epoch(2);
  ledger.set_finished_below(1);
  for (const int task : {3, 4}) {
    ledger.add_splits(task);
    ledger.add_batches(2);  // All of the last task's, and two of the other's three.
  }
  for (int times = 0; times < 2; ++times) {
    shape.Upgrade(ledger);
    EXPECT_EQ(ledger.ShortDebugString(),
              "finished_below: 11 splits: 13 splits: 14 batches: 2 batches: 2 batches_below: 31 "
              "finished: false finished: true");
  }
}

TEST(RandomTest, PermuteIsAPermutationThatDependsOnItsSeed) {
  for (const uint64_t size : {1, 2, 3, 16, 17, 1000}) {
    std::set<uint64_t> images;
    for (uint64_t i = 0; i < size; ++i) images.insert(Permute(i, size, 5));
    EXPECT_EQ(images.size(), size);
    EXPECT_EQ(*images.rbegin(), size - 1);
  }
  EXPECT_NE(Permute(0, 1000, 5), Permute(0, 1000, 6));
}

TEST(RandomTest, MatchesSplitMix64) { EXPECT_EQ(Random(1234567).Next(), 6457827717110365317U); }

}  // namespace
}  // namespace shoal
