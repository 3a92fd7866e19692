// A stream with the rest of the master and the reconciler, on simulated machines.
#include "absl/strings/str_cat.h"
#include "lib/base/clock.h"
#include "serve/saved_model.h"
#include "tests/sim/cluster.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal::sim {
namespace {

class StreamTest : public testing::Test {
 protected:
  // A worker trains on about eight records a second. Files of `records_each` come each second.
  void Start(std::vector<std::string> changes) {
    changes.insert(changes.end(),
                   {"data.train=null", "data.stream.folder=in", "training.batchSize=1",
                    "leaseSeconds=2", "worker.replicas=1", "training.batchesPerCall=1"});
    cluster = std::make_unique<Cluster>(world, TestJob(changes), MakeBuiltInModel);
    cluster->machines.batch = absl::Milliseconds(100);
    world.Every(absl::Seconds(1), user, [this] {
      std::string csv = "label,x,id\n";
      for (int i = 0; i < records_each; ++i) absl::StrAppend(&csv, i % 2, ",0,", ids++, "\n");
      world.disk().Put(absl::StrCat("in/", ids, ".csv"), csv);
    });
  }

  void RunFor(absl::Duration time) {
    world.RunUntil([] { return false; }, world.now() + time);
  }

  int64_t BytesInOutput() {
    int64_t bytes = 0;
    for (const std::string& name : ValueOf(world.disk().List("out/checkpoints"))) {
      if (!name.starts_with("manifest-"))
        bytes += std::ssize(world.disk().BytesOf("out/checkpoints/" + name));
    }
    return bytes;
  }

  const pb::JobStatus& status() const { return cluster->status(); }

  World world{1, /*verbose=*/false};
  Process user;
  std::unique_ptr<Cluster> cluster;
  int records_each = 3;
  int ids = 0;
};

TEST_F(StreamTest, WorkersAreAddedWhenTheLagGrowsAndGivenBackAfterwards) {
  Start({"worker.autoscale.maxReplicas=8"});
  RunFor(absl::Seconds(40));
  EXPECT_EQ(status().workers().desired(), 1);
  records_each = 25;
  RunFor(absl::Seconds(120));
  EXPECT_GE(status().workers().desired(), 4);
  EXPECT_LT(status().stream().lag_records(), 10 * records_each);
  records_each = 3;
  RunFor(absl::Seconds(60));
  EXPECT_EQ(status().workers().desired(), 1);
}

TEST_F(StreamTest, WithEvictionTheOutputStopsGrowing) {
  Start({"model.eviction.maxRows=40"});
  const auto most_in = [&](int seconds) {
    int64_t most = 0;
    for (; seconds > 0; --seconds, RunFor(absl::Seconds(1))) most = std::max(most, BytesInOutput());
    return most;
  };
  RunFor(absl::Seconds(10));
  const int64_t at_first = most_in(60);
  EXPECT_LT(most_in(180), at_first * 5 / 4);
  EXPECT_GT(status().checkpoint().number(), 200);
}

TEST_F(StreamTest, CheckpointsAreKeptByAge) {
  Start({"checkpoint.keepSeconds=96"});
  RunFor(absl::Seconds(200));
  const Output output(world.disk(), "out");
  const std::vector<pb::CommitRecord> kept = ValueOf(output.Read()).commit_records;
  EXPECT_THAT(kept.size(), testing::AllOf(testing::Ge(24), testing::Le(26)));
  const absl::Time oldest = ParseTimestamp(kept.back().checkpoint().time()).value();
  EXPECT_NEAR(absl::ToDoubleSeconds(world.now() - oldest), 96, 5);
  for (const pb::CommitRecord& one : kept) EXPECT_THAT(output.Verify(one.checkpoint()), IsOk());
}

}  // namespace
}  // namespace shoal::sim
