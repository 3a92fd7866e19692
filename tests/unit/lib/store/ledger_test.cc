#include "lib/store/ledger.h"

#include <array>

#include "lib/base/random.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

constexpr std::array kLengths = {3, 1, 4, 2, 3, 3, 1, 2};  // Of the splits.
constexpr int kAllBatches = 19;

Ledger AfterRandomBatches(uint64_t count, Random& random) {
  Ledger ledger;
  while (std::cmp_less(ledger.batches(), count)) {
    const auto split = static_cast<int64_t>(random.Below(kLengths.size()));
    if (const int next = ledger.NextIn(split); next != Ledger::kFinished)
      ledger.Record({split, next}, /*ends_split=*/next + 1 == kLengths[split], 10, 1);
  }
  return ledger;
}

TEST(LedgerTest, FinishedSplitsTakeNoRoom) {
  Random random(1);
  EXPECT_EQ(AfterRandomBatches(kAllBatches - 1, random).finished_splits(), 7);
  EXPECT_EQ(AfterRandomBatches(kAllBatches, random).ToProto().ShortDebugString(),
            "finished_below: 8 trained: 190 skipped: 19 batches_below: 19");
}

TEST(LedgerTest, AnIntersectionHasExactlyTheBatchesOfBoth) {
  Random random(2);
  for (int trial = 0; trial < 500; ++trial) {
    const Ledger a = AfterRandomBatches(random.Below(kAllBatches + 1), random);
    const Ledger b = AfterRandomBatches(random.Below(kAllBatches + 1), random);
    Ledger both(a.ToProto());
    both.Intersect(b);
    int batches = 0;
    for (int split = 0; split < std::ssize(kLengths); ++split) {
      ASSERT_EQ(both.NextIn(split), std::min(a.NextIn(split), b.NextIn(split)));
      batches += std::min(both.NextIn(split), kLengths[split]);
    }
    ASSERT_EQ(both.batches(), batches);
    ASSERT_EQ(both.trained(), std::min(a.trained(), b.trained()));
  }
}

}  // namespace
}  // namespace shoal
