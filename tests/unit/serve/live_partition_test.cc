#include "serve/web/live_partition.h"

#include <map>

#include "lib/checkpoint/snapshot_merge.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"

namespace shoal {
namespace {

using Files = std::vector<pb::StoredFile>;
// Each weight of a row has this value.
using Weights = std::map<Key, float>;

class LivePartitionTest : public testing::Test {
 protected:
  static constexpr Key kKeys = 5;

  pb::StoredFile Save(const Weights& rows, const std::vector<Key>& erased = {}) {
    RecordWriter writer = ValueOf(output.CreateSnapshot(Output::SnapshotName(0, 1, ++attempt)));
    pb::SnapshotRecord record;
    record.mutable_head()->mutable_dense()->Resize(static_cast<int>(config->dense().SizeIn(0)), 0);
    EXPECT_THAT(writer.Append(record), IsOk());
    pb::SnapshotRecord::Chunk& chunk = *record.mutable_chunk();
    chunk.mutable_erased()->Add(erased.begin(), erased.end());
    for (const auto& [key, value] : rows) {
      chunk.mutable_rows()->add_keys(key);
      for (size_t i = 0; i < config->floats_per_row(0); ++i)
        chunk.mutable_rows()->add_values(value);
    }
    EXPECT_THAT(writer.Append(record), IsOk());
    pb::StoredFile file = ValueOf(writer.Finish());
    file.set_attempt(attempt);
    return file;
  }

  pb::StoredFile Merge(const Files& run, bool has_base = false) {
    pb::PsOrders::Merge merge;
    merge.set_attempt(++attempt);
    merge.add_runs()->mutable_files()->Add(run.begin(), run.end());
    merge.mutable_runs(0)->set_has_base(has_base);
    return ValueOf(MergeSnapshots(output, merge, [] { return true; })).at(0);
  }

  absl::Status Stage(const Files& snapshot, int64_t era = 0) {
    pb::Checkpoint checkpoint;
    checkpoint.set_era(era);
    checkpoint.add_snapshots()->mutable_files()->Add(snapshot.begin(), snapshot.end());
    return partition.Stage(output, checkpoint);
  }

  // Returns what it serves then.
  Weights Follow(const Files& snapshot, int64_t era = 0) {
    const Weights before = Served(LivePartition::Seen::kFolded);
    EXPECT_THAT(Stage(snapshot, era), IsOk());
    EXPECT_EQ(Served(LivePartition::Seen::kFolded), before);
    const Weights staged = Served(LivePartition::Seen::kStaged);
    partition.Fold();
    partition.DropStaged();
    EXPECT_EQ(Served(LivePartition::Seen::kFolded), staged);
    return staged;
  }

  Weights Served(LivePartition::Seen seen) const {
    Weights weights;
    std::vector<float> row(config->width(0));
    for (Key key = 1; key <= kKeys; ++key) {
      partition.Read(seen, 0, {&key, 1}, row.data());
      if (partition.HasRow(seen, key)) weights[key] = row.back();
    }
    return weights;
  }

  void Delete(const pb::StoredFile& file) {
    EXPECT_THAT(files.Remove("out/checkpoints/" + file.name()), IsOk());
  }

  MemoryFiles files;
  const Output output{files, "out"};
  const std::shared_ptr<const StoreConfig> config = ConfigOf(IndexedCommitRecord());
  LivePartition partition{*config, 0};
  Serial attempt = 0;
};

TEST_F(LivePartitionTest, ItReadsOnlyTheIncrementsThatItLacks) {
  const pb::StoredFile base = Save({{1, 10}, {2, 20}});
  Follow({base});
  Delete(base);
  EXPECT_EQ(Follow({base, Save({{1, 11}}, {2}), Save({{3, 30}})}), (Weights{{1, 11}, {3, 30}}));
}

TEST_F(LivePartitionTest, AMergedIncrementDeletesARowThatCameAndWentWithinIt) {
  const pb::StoredFile base = Save({{1, 10}, {2, 20}});
  const pb::StoredFile first = Save({{3, 30}});
  const pb::StoredFile second = Save({{1, 11}}, {2, 3});
  const pb::StoredFile third = Save({{2, 22}});
  Follow({base, first});
  EXPECT_EQ(Follow({base, Merge({first, second, third})}), (Weights{{1, 11}, {2, 22}}));
}

TEST_F(LivePartitionTest, ANewBaseDeletesTheRowsThatItLacks) {
  const pb::StoredFile base = Save({{1, 10}, {2, 20}, {3, 30}});
  Follow({base});
  const pb::StoredFile merged = Merge({base, Save({{1, 11}}, {2})}, /*has_base=*/true);
  EXPECT_EQ(Follow({merged}), (Weights{{1, 11}, {3, 30}}));
}

// By its attempts, the merged file seems to cover the increment that was given up.
TEST_F(LivePartitionTest, NothingIsLeftOfWhatWasRolledBackEvenIfTheServerMissedTheRollback) {
  const pb::StoredFile base = Save({{1, 10}});
  Follow({base, Save({{1, 99}, {2, 99}})});
  const pb::StoredFile merged = Merge({Save({{3, 30}}), Save({{4, 40}})});
  EXPECT_EQ(Follow({base, merged}, /*era=*/7), (Weights{{1, 10}, {3, 30}, {4, 40}}));
}

TEST_F(LivePartitionTest, AMissingIncrementLeavesNothingOfTheOthersStaged) {
  const pb::StoredFile base = Save({{1, 10}});
  Follow({base});
  const Files snapshot = {base, Save({{1, 11}}), Save({{2, 20}})};
  Delete(snapshot.back());
  EXPECT_TRUE(absl::IsDataLoss(Stage(snapshot)));
  EXPECT_EQ(Served(LivePartition::Seen::kStaged), (Weights{{1, 10}}));
}

}  // namespace
}  // namespace shoal
