#include "lib/store/partition.h"

#include <cmath>

#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using Pushed = pb::Pushed;

// Partition 0 of a linear model has two dense weights, and rows of one.
class Rig {
 public:
  explicit Rig(std::vector<std::string> changes)
      : config(ConfigOf(IndexedCommitRecord(std::move(changes)))) {}
  explicit Rig(const pb::CommitRecord& commit_record) : config(ConfigOf(commit_record)) {}

  Gradient GradientOf(const BatchId& batch, Key key, float value) {
    key_ = key;
    values_ = {value, value};
    return {batch, 1, 0, {{{&key_, 1}, {values_.data(), 1}, {&uses, 1}}}, values_};
  }

  float Weight(Key key) const {
    float weight = 0;
    partition.Read(0, {&key, 1}, Partition::Missing::kFirstValue, &weight);
    return weight;
  }

  // The next batch of an async job, computed `lag` versions ago.
  void Train(Key key, float value, int lag = 0) {
    const int64_t done = partition.version();
    const BatchId batch{done / 2, static_cast<int>(done % 2)};
    ASSERT_EQ(partition.Offer(GradientOf(batch, key, value), done - lag, lag).outcome,
              Pushed::ACCEPTED);
  }

  uint32_t uses = 1;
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
  EXPECT_THAT(offer({0, 1}, 0), Answers(Pushed::GAP, 0));
  EXPECT_THAT(offer({0, 0}, 0), Answers(Pushed::ACCEPTED, 1));
  EXPECT_THAT(offer({0, 0}, 1), Answers(Pushed::DUPLICATE, 1));
  EXPECT_THAT(offer({1, 0}, 0), Answers(Pushed::ACCEPTED, 1));
  EXPECT_THAT(offer({0, 1}, 0), Answers(Pushed::STALE, 1));
  EXPECT_THAT(offer({0, 1}, 3), Answers(Pushed::STALE, 1));
  EXPECT_EQ(rig.partition.version(), 2);
  EXPECT_EQ(rig.Weight(5), 2);
  EXPECT_THAT(rig.partition.dense_weights(), testing::ElementsAre(2, 2));
}

// How far one gradient of 1 moves a dense weight, when it allows for `lag`.
float StepOf(Rig& rig, Partition& partition, int lag) {
  const int64_t done = partition.version();
  const float before = partition.dense_weights()[0];
  Gradient gradient = rig.GradientOf({done / 2, static_cast<int>(done % 2)}, 5, 1);
  gradient.contention = {lag, 100};
  EXPECT_EQ(partition.Offer(gradient, done, 0).outcome, Pushed::ACCEPTED);
  return before - partition.dense_weights()[0];
}

TEST(PartitionTest, LagDampsAdagradAndFtrlAlikeButNotTheFirstOrderWeightsOfIds) {
  for (const std::string type : {"adagrad", "ftrl"}) {
    Rig rig({"training.optimizer={learningRate: 1, initialAccumulator: 0, type: " + type + "}"});
    EXPECT_FLOAT_EQ(StepOf(rig, rig.partition, 3), 1 / std::sqrt(1 + 9.0F)) << type;
    EXPECT_FLOAT_EQ(rig.Weight(5), -1) << type;
    EXPECT_FLOAT_EQ(StepOf(rig, rig.partition, 0), 1 / std::sqrt(2.0F)) << type;
  }
}

TEST(PartitionTest, ACopyIsDampedAsTheOriginalWouldBe) {
  Rig rig({"training.optimizer={type: adagrad}"});
  StepOf(rig, rig.partition, 31);
  Partition copy(rig.config, 0);
  rig.partition.Pin(SnapshotKind::kBase);
  for (pb::SnapshotRecord record; rig.partition.NextPinned(record);)
    ASSERT_TRUE(copy.Load(record).ok());
  EXPECT_EQ(StepOf(rig, copy, 31), StepOf(rig, rig.partition, 31));
}

TEST(PartitionTest, DampingOnePartOfARowKeepsEachSlotInItsPlace) {
  const auto slots_after = [](int lag) {
    const auto config = ConfigOf(IndexedCommitRecord(
        {"model={type: fm, embeddingDim: 2}", "training.optimizer={type: adam}"}));
    std::vector<float> row(config->floats_per_row(0));
    const std::array<float, 3> gradient = {1, 2, 3};
    float* const start = row.data();
    config->format(0).Optimize(config->kernels(), {.contention = {lag, 100}},
                               RowFormat::Place::kTable, {&start, 1}, gradient.data());
    return std::vector(row.begin() + 3, row.end());
  };
  EXPECT_EQ(slots_after(31), slots_after(0));
}

TEST(PartitionTest, NarrowRowsTakeStepsTooSmallForThemAndAreSavedExactly) {
  for (const std::string type : {"float16", "bfloat16"}) {
    Rig rig({kSgd, "training.precision.rows=" + type, "model.eviction.idleVersions=9"});
    rig.Train(5, -1);
    for (int step = 0; step < 20'000; ++step) rig.Train(5, -1e-4);
    EXPECT_NEAR(rig.Weight(5), 3, 0.4) << type;  // Rounded to the nearest, it would stay at 1.

    Partition copy(rig.config, 0);
    rig.partition.Pin(SnapshotKind::kBase);
    for (pb::SnapshotRecord record; rig.partition.NextPinned(record);) {
      ASSERT_TRUE(copy.Load(record).ok());
      if (record.has_chunk()) {
        EXPECT_THAT(record.chunk().rows().values(),
                    testing::ElementsAre(rig.Weight(5), testing::_));
      }
    }
    EXPECT_EQ(StateOf(copy), StateOf(rig.partition));
  }
}

TEST(PartitionTest, ReadingCreatesNoRowAndDoesNotDependOnPlacement) {
  const auto read = [](const char* change, Key key, Partition::Missing missing) {
    const Partition partition(
        ConfigOf(IndexedCommitRecord({"model={type: fm, embeddingDim: 2}", change})), 0);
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
  EXPECT_THAT(stage({1, 0}, 0), Answers(Pushed::ACCEPTED, 1));
  EXPECT_THAT(stage({1, 0}, 0), Answers(Pushed::DUPLICATE, 1));
  EXPECT_THAT(stage({0, 1}, 1), Answers(Pushed::STALE, 0));
  EXPECT_FALSE(rig.partition.StepIsStaged());
  EXPECT_THAT(stage({0, 0}, 0), Answers(Pushed::ACCEPTED, 1));
  EXPECT_EQ(rig.Weight(5), 0);

  rig.partition.CommitStep();
  EXPECT_EQ(rig.Weight(5), 1);  // One step of Adagrad. Two would make it 1.707.
  EXPECT_EQ(rig.partition.ledger().batches(), 2);
  EXPECT_THAT(stage({0, 0}, 0), Answers(Pushed::STALE, 1));
}

TEST(PartitionTest, ABufferMovesByTheMeanOfTheBatchesComputedAtOneTime) {
  const auto with_buffer = [](const std::string& mode) {
    pb::CommitRecord commit_record =
        IndexedCommitRecord({kSgd, "training.optimizer.learningRate=2", mode});
    pb::Variable& first = *commit_record.mutable_blueprint()->mutable_layout()->mutable_dense(0);
    first.set_part(pb::Variable::BUFFER);
    first.mutable_initializer()->add_values(10);
    return commit_record;
  };
  Rig async(with_buffer("training.mode=async"));
  for (const int lag : {0, 1, 0, 3}) async.Train(5, -1, lag);
  EXPECT_THAT(async.partition.dense_weights(), testing::ElementsAre(10 + 1 + 0.5 + 1 + 0.25, 8));

  Rig sync(with_buffer("training.mode=sync"));
  sync.partition.Stage(sync.GradientOf({0, 0}, 5, -1), 0);
  sync.partition.Stage(sync.GradientOf({1, 0}, 5, -2), 0);
  sync.partition.CommitStep();
  EXPECT_THAT(sync.partition.dense_weights(), testing::ElementsAre(10 + 1.5, 6));
}

TEST(PartitionTest, AStaleGradientCanCountForLess) {
  Rig rig({kSgd, "training.scaleByStaleness=true"});
  for (const int lag : {0, 1, 2, 2, 4}) rig.Train(5, -1, lag);
  EXPECT_EQ(rig.Weight(5), 1 + 1 + 0.5 + 0.5 + 0.25);
}

TEST(PartitionTest, TheRowsOfAStepCanBeAveraged) {
  Rig rig({"training={mode: sync, sparseReduction: mean}", kSgd});
  for (const int lane : {0, 1}) rig.partition.Stage(rig.GradientOf({lane, 0}, 5, -3), 0);
  rig.partition.CommitStep();
  EXPECT_EQ(rig.Weight(5), 3);
  EXPECT_THAT(rig.partition.dense_weights(), testing::ElementsAre(6, 6));
}

TEST(PartitionTest, AdamCorrectsByTheVersionAndNotByTheRow) {
  Rig rig({"training.optimizer={type: adam, learningRate: 0.1}"});
  rig.Train(5, 1);
  rig.Train(6, 1);
  EXPECT_FLOAT_EQ(1 + rig.Weight(5), 0.90000004F);
  EXPECT_FLOAT_EQ(1 + rig.Weight(6), 0.92558634F);
}

TEST(PartitionTest, EachPartOfARowFollowsItsOwnOptimizer) {
  const auto config =
      ConfigOf(IndexedCommitRecord({"model={type: fm, embeddingDim: 2}",
                                    "training.optimizer={learningRate: 0.5, initialAccumulator: 0, "
                                    "overrides: {wide: {type: momentum, learningRate: 1}}}"}));
  Partition partition(config, 1);
  const Key key = 5;
  const std::vector<float> gradient = {1, 2, 3};
  std::vector<float> before(3);
  std::vector<float> after(3);
  partition.Read(0, {&key, 1}, Partition::Missing::kFirstValue, before.data());
  for (const int index : {0, 1})
    partition.Offer({{0, index}, 1, 0, {{{&key, 1}, gradient}}}, index, 0);
  partition.Read(0, {&key, 1}, Partition::Missing::kFirstValue, after.data());
  EXPECT_NEAR(before[0] - after[0], 1 - 0.14644662, 1e-6);
  EXPECT_NEAR(before[1] - after[1], 1 - 0.14644662, 1e-6);
  EXPECT_FLOAT_EQ(after[2], -3 - 5.7F);
}

TEST(PartitionTest, AnIdIsTrainedFromTheBatchThatReachesItsCount) {
  Rig rig({kSgd, "model.admission={minCount: 4}"});
  rig.Train(5, -1);
  rig.uses = 2;
  rig.Train(5, -10);
  EXPECT_EQ(rig.partition.Rows(), 0);
  rig.Train(5, -100);
  rig.Train(5, -1000);
  EXPECT_EQ(rig.Weight(5), 1100);
}

TEST(PartitionTest, EachOccurrenceHasItsChanceOfAdmission) {
  Rig rig({"model.admission={probability: 0.25}"});
  rig.uses = 2;
  for (Key key = 0; key < 4000; ++key) rig.Train(key, 1);
  EXPECT_NEAR(rig.partition.Rows(), 4000 * (1 - 0.75 * 0.75), 100);
}

TEST(PartitionTest, AnIdleRowGoesAndComesBackAfresh) {
  Rig rig({kSgd, "model.eviction={idleVersions: 3}"});
  rig.Train(5, -1);
  for (int i = 0; i < 3; ++i) rig.Train(6, -1);
  EXPECT_EQ(rig.Weight(5), 1);
  rig.Train(6, -1);
  EXPECT_EQ(rig.partition.Rows(), 1);
  rig.Train(5, -2);
  EXPECT_EQ(rig.Weight(5), 2);
}

TEST(PartitionTest, EndlessNewIdsTakeNoMoreMemoryAndSpareTheRowsInUse) {
  Rig rig({kSgd, "model.admission={minCount: 2}", "model.eviction={maxRows: 400}"});
  size_t settled = 0;
  for (Key key = 1; key <= 20'000; ++key) {
    rig.uses = 1 + key % 2;
    rig.Train(key, -1);
    rig.uses = 2;
    rig.Train(0, -1);
    ASSERT_LE(rig.partition.Rows(), 100);  // A quarter, since there are 4 partitions.
    if (key <= 2000) settled = std::max(settled, rig.partition.MemoryBytes());
    ASSERT_LE(rig.partition.MemoryBytes(), settled + 200);
  }
  EXPECT_GT(rig.partition.Rows(), 90);
  EXPECT_EQ(rig.Weight(0), 20'000);
}

class SnapshotTest : public testing::TestWithParam<std::vector<std::string>> {};

INSTANTIATE_TEST_SUITE_P(Each, SnapshotTest,
                         testing::Values(std::vector<std::string>(),
                                         std::vector<std::string>{
                                             "model.admission={minCount: 2}",
                                             "model.eviction={idleVersions: 90, maxRows: 80}"}));

TEST_P(SnapshotTest, ABasePlusItsIncrementsEqualsAFullSnapshot) {
  Rig rig(GetParam());
  Rig twin(GetParam());  // Gets the same gradients, and is never saved in pieces.
  Partition restored(rig.config, 0);
  Random random(1);
  const auto train = [&](int batches, uint64_t keys) {
    for (int i = 0; i < batches; ++i) {
      const Key key = random.Below(keys);
      const auto value = static_cast<float>(random.Uniform());
      for (Rig* each : {&rig, &twin}) each->Train(key, value);
    }
  };
  train(100, 100);
  for (uint64_t save = 1; save <= 5; ++save) {
    rig.partition.Pin(save == 1 ? SnapshotKind::kBase : SnapshotKind::kIncrement);
    const std::string full = StateOf(twin.partition);
    for (pb::SnapshotRecord record; rig.partition.NextPinned(record); train(40, 200 * save)) {
      ASSERT_THAT(restored.Load(record), IsOk());
    }
    ASSERT_NE(StateOf(twin.partition), full);
    ASSERT_EQ(StateOf(restored), full);
  }
}

}  // namespace
}  // namespace shoal
