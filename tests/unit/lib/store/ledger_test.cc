#include "lib/store/ledger.h"

#include "lib/base/random.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

const EpochShape kShape(/*batches=*/14, /*tasks=*/5, /*lanes=*/0);

Ledger AfterRandomBatches(int count, Random& random) {
  Ledger ledger(kShape);
  while (ledger.batches() < count) {
    const auto task = static_cast<int64_t>(random.Below(kShape.tasks()));
    const BatchId next{ledger.epoch(), task, ledger.NextIn(ledger.epoch(), task)};
    if (kShape.Contains(next)) ledger.Record(next, 10, 1);
  }
  return ledger;
}

TEST(LedgerTest, AnEpochOpensOnlyWhenTheLastIsFull) {
  Random random(1);
  EXPECT_FALSE(AfterRandomBatches(13, random).IsNext({1, 0, 0}));
  const Ledger full = AfterRandomBatches(14, random);
  EXPECT_TRUE(full.IsNext({1, 0, 0}));
  EXPECT_TRUE(full.Has({0, 4, 1}));
  EXPECT_EQ(full.ToProto().ShortDebugString(), "epoch: 1 trained: 140 skipped: 14");
}

TEST(LedgerTest, AnIntersectionHasExactlyTheBatchesOfBoth) {
  Random random(2);
  for (int round = 0; round < 500; ++round) {
    const Ledger a = AfterRandomBatches(static_cast<int>(random.Below(28)), random);
    const Ledger b = AfterRandomBatches(static_cast<int>(random.Below(28)), random);
    Ledger both(kShape, a.ToProto());
    both.Intersect(b);
    for (const int epoch : {0, 1}) {
      for (int64_t task = 0; task < kShape.tasks(); ++task) {
        ASSERT_EQ(both.NextIn(epoch, task), std::min(a.NextIn(epoch, task), b.NextIn(epoch, task)));
      }
    }
    ASSERT_EQ(both.trained(), std::min(a.trained(), b.trained()));
  }
}

}  // namespace
}  // namespace shoal
