#include "lib/store/partition.h"

#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using Pushed = pb::Pushed;

// Partition 0 of a linear model has two dense weights, and rows of one.
class Rig {
 public:
  explicit Rig(std::vector<std::string> changes)
      : config(ConfigOf(IndexedManifest(std::move(changes)))) {}

  Gradient GradientOf(const BatchId& batch, Key key, float value) {
    key_ = key;
    values_ = {value, value};
    return {batch, 1, 0, {{{&key_, 1}, {values_.data(), 1}}}, values_};
  }

  float Weight(Key key) const {
    float weight = 0;
    partition.Read(0, {&key, 1}, Partition::Missing::kFirstValue, &weight);
    return weight;
  }

  const std::shared_ptr<const StoreConfig> config;
  Partition partition{config, 0};

 private:
  Key key_ = 0;
  std::array<float, 2> values_{};
};

const std::string kSgd = "training.optimizer={type: sgd, learningRate: 1}";

MATCHER_P2(Answers, outcome, next, "") { return arg.outcome == outcome && arg.next == next; }

TEST(PartitionTest, AsyncAppliesOnlyTheNextFreshBatch) {
  Rig rig({kSgd});
  const auto offer = [&](const BatchId& batch, int64_t pulled) {
    return rig.partition.Offer(rig.GradientOf(batch, 5, -1), pulled, /*max_staleness=*/1);
  };
  EXPECT_THAT(offer({0, 0, 1}, 0), Answers(Pushed::GAP, 0));
  EXPECT_THAT(offer({1, 0, 0}, 0), Answers(Pushed::GAP, 0));
  EXPECT_THAT(offer({0, 0, 0}, 0), Answers(Pushed::ACCEPTED, 1));
  EXPECT_THAT(offer({0, 0, 0}, 1), Answers(Pushed::DUPLICATE, 1));
  EXPECT_THAT(offer({0, 1, 0}, 0), Answers(Pushed::ACCEPTED, 1));
  EXPECT_THAT(offer({0, 0, 1}, 0), Answers(Pushed::STALE, 1));
  EXPECT_THAT(offer({0, 0, 1}, 3), Answers(Pushed::STALE, 1));
  EXPECT_EQ(rig.partition.version(), 2);
  EXPECT_EQ(rig.Weight(5), 2);
  EXPECT_THAT(rig.partition.dense_weights(), testing::ElementsAre(2, 2));
}

TEST(PartitionTest, ReadingCreatesNoRowAndDoesNotDependOnPlacement) {
  const auto read = [](const char* change, Key key, Partition::Missing missing) {
    const Partition partition(
        ConfigOf(IndexedManifest({"model={type: fm, embeddingDim: 2}", change})), 0);
    std::vector<float> row(3, 9);
    partition.Read(0, {&key, 1}, missing, row.data());
    EXPECT_EQ(partition.Rows(), 0);
    return row;
  };
  constexpr auto kFirst = Partition::Missing::kFirstValue;
  EXPECT_EQ(read("ps.partitions=1", 7, kFirst), read("ps.partitions=9", 7, kFirst));
  EXPECT_NE(read("ps.partitions=1", 7, kFirst), read("ps.partitions=1", 8, kFirst));
  EXPECT_NE(read("ps.partitions=1", 7, kFirst), read("training.seed=1", 7, kFirst));
  EXPECT_EQ(read("ps.partitions=1", 7, Partition::Missing::kZeros), std::vector<float>(3));
}

TEST(PartitionTest, SyncAppliesAStepOnlyOnCommitAndAsOneGradient) {
  Rig rig({"training={mode: sync, optimizer: {learningRate: 1, initialAccumulator: 0}}"});
  const auto stage = [&](const BatchId& batch, int64_t pulled) {
    return rig.partition.Stage(rig.GradientOf(batch, 5, -2), pulled);
  };
  EXPECT_THAT(stage({0, 1, 0}, 0), Answers(Pushed::ACCEPTED, 1));
  EXPECT_THAT(stage({0, 1, 0}, 0), Answers(Pushed::DUPLICATE, 1));
  EXPECT_THAT(stage({0, 0, 1}, 1), Answers(Pushed::STALE, 0));
  EXPECT_FALSE(rig.partition.StepIsStaged());
  EXPECT_THAT(stage({0, 0, 0}, 0), Answers(Pushed::ACCEPTED, 1));
  EXPECT_EQ(rig.Weight(5), 0);

  rig.partition.CommitStep();
  EXPECT_EQ(rig.Weight(5), 1);  // One step of Adagrad. Two would make it 1.707.
  EXPECT_EQ(rig.partition.ledger().batches(), 2);
  EXPECT_THAT(stage({0, 0, 0}, 0), Answers(Pushed::STALE, 1));
}

TEST(PartitionTest, ABasePlusItsIncrementsEqualsAFullSnapshot) {
  Rig rig({});
  Rig twin({});  // Gets the same gradients, and is never saved in pieces.
  Partition restored(rig.config, 0);
  Random random(1);
  const auto train = [&](int batches, uint64_t keys) {
    for (int i = 0; i < batches; ++i) {
      const int64_t done = rig.partition.version();
      const BatchId batch{static_cast<int>(done / 8), done % 8 / 2, static_cast<int>(done % 2)};
      const Gradient gradient =
          rig.GradientOf(batch, random.Below(keys), static_cast<float>(random.Uniform()));
      for (Rig* each : {&rig, &twin})
        ASSERT_EQ(each->partition.Offer(gradient, done, 0).outcome, Pushed::ACCEPTED);
    }
  };
  train(100, 100);
  for (uint64_t save = 1; save <= 5; ++save) {
    rig.partition.Pin(save == 1 ? Partition::SnapshotKind::kBase
                                : Partition::SnapshotKind::kIncrement);
    const std::string full = StateOf(twin.partition);
    const size_t rows_at_pin = rig.partition.Rows();
    for (pb::SnapshotRecord record; rig.partition.NextPinned(record); train(40, 200 * save)) {
      ASSERT_THAT(restored.Load(record), IsOk());
    }
    ASSERT_GT(rig.partition.Rows(), rows_at_pin);
    ASSERT_EQ(StateOf(restored), full);
  }
}

}  // namespace
}  // namespace shoal
