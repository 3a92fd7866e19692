// The autoscaler with the rest of the master and the reconciler, on simulated machines.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/model/settings.h"
#include "tests/sim/cluster.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal::sim {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr absl::Duration kBatch = absl::Milliseconds(100);

// A worker needs 120 ms for a batch, with its call and the network, so one such ps serves eight.
constexpr absl::Duration kSlowCall = absl::Milliseconds(15);

// Each batch is one record, with a new id in the first epoch.
class AutoscaleTest : public testing::Test {
 protected:
  void Start(std::vector<std::string> changes, const Machines& machines, int records = 50'000) {
    std::string csv = "label,x,id\n";
    for (int i = 0; i < records; ++i) absl::StrAppend(&csv, i % 2, ",0,", i, "\n");
    world.disk().Put("data.csv", csv);
    changes.insert(changes.end(), {"training.batchSize=1", "leaseSeconds=1", "ps.partitions=12",
                                   "checkpoint.everySeconds=20", "training.batchesPerCall=1"});
    cluster = std::make_unique<Cluster>(world, TestJob(changes), MakeBuiltInModel);
    cluster->machines = machines;
  }

  void TearDown() override {
    if (HasFailure()) absl::PrintF("%s\n", absl::StrJoin(cluster->decisions, "\n"));
  }

  void RunFor(absl::Duration time) {
    world.RunUntil([] { return false; }, world.now() + time);
  }

  bool RunUntilSaid(const char* phrase) {
    size_t heard = cluster->decisions.size();
    return world.RunUntil(
        [&] {
          return heard < cluster->decisions.size() &&
                 absl::StrContains(cluster->decisions[heard++], phrase);
        },
        world.now() + absl::Minutes(3));
  }

  // Records a second, over a minute in which nothing more may be decided.
  double CalmRate() {
    RunFor(absl::Seconds(2));
    const std::vector<std::string> before = cluster->decisions;
    const int64_t trained = status().records().trained();
    RunFor(absl::Minutes(1));
    EXPECT_EQ(cluster->decisions, before);
    return static_cast<double>(status().records().trained() - trained) / 60;
  }

  // Of any one ps.
  int64_t MostRowsUntilTheEnd() {
    int64_t most_rows = 0;
    EXPECT_TRUE(world.RunUntil(
        [&] {
          for (const auto& ps : status().ps().members()) most_rows = std::max(most_rows, ps.rows());
          return cluster->outcome().has_value();
        },
        world.now() + absl::Minutes(3)));
    EXPECT_EQ(status().phase(), pb::JobStatus::Succeeded);
    return most_rows;
  }

  const pb::JobStatus& status() const { return cluster->status(); }

  World world{/*seed=*/1, /*verbose=*/false};
  std::unique_ptr<Cluster> cluster;
};

class AutoscaleFromTest : public AutoscaleTest, public testing::WithParamInterface<int> {};

TEST_P(AutoscaleFromTest, FindsTheCountThatOnePsCanServeAndStaysThere) {
  Start({absl::StrCat("worker.replicas=", GetParam()), "worker.autoscale.maxReplicas=32"},
        {.batch = kBatch, .call = kSlowCall});
  ASSERT_TRUE(RunUntilSaid("the search ends"));
  EXPECT_GT(CalmRate(), 0.85 / absl::ToDoubleSeconds(kSlowCall));
  EXPECT_NEAR(status().workers().replicas(), 8, 2);
}

INSTANTIATE_TEST_SUITE_P(Workers, AutoscaleFromTest, testing::Values(1, 16));

TEST_F(AutoscaleTest, SearchesAgainOnceTheJobHasChangedForGood) {
  Start({"worker.replicas=8", "worker.autoscale.maxReplicas=12"},
        {.batch = kBatch, .call = kSlowCall});
  ASSERT_TRUE(RunUntilSaid("the search ends"));
  CalmRate();
  cluster->machines.call = 3 * kSlowCall;
  ASSERT_TRUE(RunUntilSaid("the search ends"));
  EXPECT_NEAR(status().workers().desired(), 4, 1);
}

TEST_F(AutoscaleTest, AddsPsWhileTheyAreTheBottleneck) {
  Start({"worker.replicas=4", "worker.autoscale.maxReplicas=12", "ps.autoscale.maxReplicas=12"},
        {.batch = kBatch, .call = 3 * kSlowCall});
  RunFor(absl::Seconds(150));
  EXPECT_THAT(cluster->decisions, Contains(HasSubstr("from 1 to 2 ps: the workers spend")));
  EXPECT_GT(CalmRate(), 3 / absl::ToDoubleSeconds(3 * kSlowCall));
  EXPECT_LE(status().ps().replicas(), 6);
}

TEST_F(AutoscaleTest, TakesBackAPsThatBringsNothing) {
  // The workers wait for the network, which more ps do not shorten.
  Start({"ps.autoscale.maxReplicas=12"}, {.batch = absl::Milliseconds(3)}, /*records=*/30'000);
  ASSERT_TRUE(RunUntilSaid("from 1 to 2 ps"));
  ASSERT_TRUE(RunUntilSaid("from 2 to 1 ps"));
  CalmRate();
  EXPECT_EQ(status().ps().replicas(), 1);
}

TEST_F(AutoscaleTest, ReplacesAStragglerAndNobodyElse) {
  constexpr int kThirdWorker = 5;
  Start({"worker.replicas=4", "worker.autoscale={minReplicas: 4, maxReplicas: 4}"},
        {.batch = kBatch, .slow_pids = {kThirdWorker}});
  ASSERT_TRUE(RunUntilSaid("replacing worker-2: it takes 3."));
  EXPECT_GT(CalmRate(), 0.9 * 4 / absl::ToDoubleSeconds(kBatch));
  EXPECT_EQ(cluster->decisions.size(), 1);
}

TEST_F(AutoscaleTest, StopsAskingForWorkersThatHaveNoRoom) {
  Start({"worker.autoscale.maxReplicas=32"}, {.batch = kBatch, .room_for_workers = 4});
  ASSERT_TRUE(RunUntilSaid("from 5 to 4 workers: the others have not come in 30s"));
  CalmRate();
}

TEST_F(AutoscaleTest, GoesOnSearchingIfItStartsWithMoreWorkersThanHaveRoom) {
  Start({"worker.replicas=16", "worker.autoscale.maxReplicas=32"},
        {.batch = kBatch, .room_for_workers = 4});
  ASSERT_TRUE(RunUntilSaid("from 16 to 4 workers: the others have not come"));
  CalmRate();
  cluster->machines.call = 4 * kSlowCall;
  EXPECT_TRUE(RunUntilSaid("on what they did"));
}

TEST_F(AutoscaleTest, ANewMasterGoesOnFromThePresentCounts) {
  Start({"worker.replicas=1", "worker.autoscale.maxReplicas=5"}, {.batch = kBatch});
  ASSERT_TRUE(RunUntilSaid("the search ends"));
  world.kill(*cluster->master());
  EXPECT_FALSE(world.RunUntil([&] { return status().workers().desired() != 5; },
                              world.now() + absl::Seconds(4)));
}

TEST_F(AutoscaleTest, NoPsOutgrowsItsMemory) {
  constexpr int kRoom = 1000;
  Start({"worker.replicas=8", "ps.autoscale.maxReplicas=12"},
        {.batch = absl::Milliseconds(10), .start = absl::Seconds(3), .rows_per_ps = kRoom},
        /*records=*/3000);
  EXPECT_LT(MostRowsUntilTheEnd(), kRoom);
  EXPECT_THAT(cluster->decisions, Contains(HasSubstr("training waits for more ps")));
}

TEST_F(AutoscaleTest, AResumedJobWaitsForAllOfItsPsHoweverLateTheFirstComes) {
  constexpr int kRoom = 1000;
  Start({"worker.replicas=8", "ps.autoscale.maxReplicas=12", "training.epochs=2"},
        {.batch = absl::Milliseconds(10), .rows_per_ps = kRoom}, /*records=*/1500);
  ASSERT_TRUE(world.RunUntil([&] { return status().epoch() == 2; }, absl::InfiniteFuture()));
  cluster->LosePower();
  cluster->machines.ps_lag = absl::Seconds(10);
  EXPECT_LT(MostRowsUntilTheEnd(), kRoom);
}

}  // namespace
}  // namespace shoal::sim
