#include "lib/checkpoint/kept_ids.h"

#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"

namespace shoal {
namespace {

using testing::UnorderedElementsAre;

class KeptIdsTest : public testing::Test {
 protected:
  // Each id's text is its key, and a candidate's has a c before that.
  pb::StoredFile Write(const std::vector<Key>& keys, bool are_candidates = false) {
    pb::KeptIds some;
    some.set_are_candidates(are_candidates);
    for (const Key key : keys) {
      pb::KeptIds::Id& id = *some.add_ids();
      id.set_key(key);
      id.set_text((are_candidates ? "c" : "") + std::to_string(key));
    }
    IdWriter writer(output, absl::StrFormat("ids-%x", ++serial));
    writer.AddSome(some, [](Key /*key*/) { return true; });
    return ValueOf(writer.Finish());
  }

  pb::StoredFile SaveRows(const std::vector<Key>& keys, const std::vector<Key>& erased) {
    RecordWriter writer = ValueOf(output.CreateSnapshot(Output::SnapshotName(0, 1, ++serial)));
    pb::SnapshotRecord record;
    record.mutable_chunk()->mutable_erased()->Add(erased.begin(), erased.end());
    record.mutable_chunk()->mutable_rows()->mutable_keys()->Add(keys.begin(), keys.end());
    EXPECT_THAT(writer.Append(record), IsOk());
    return ValueOf(writer.Finish());
  }

  std::vector<std::string> Read(const std::vector<pb::StoredFile>& stored) {
    std::vector<std::string> texts;
    const auto take = [&](const pb::KeptIds& some) {
      for (const pb::KeptIds::Id& id : some.ids()) texts.push_back(id.text());
    };
    EXPECT_THAT(ReadIdFiles(output, stored, take), IsOk());
    return texts;
  }

  std::vector<std::string> Merged(pb::PsOrders::Merge merge) {
    merge.set_attempt(++serial);
    return Read({ValueOf(MergeIdFiles(output, merge, [] { return true; }))});
  }

  MemoryFiles files;
  const Output output{files, "out"};
  Serial serial = 0;
};

TEST_F(KeptIdsTest, AMergeDropsOnlyIdsWhoseRowsItHasSeenGone) {
  pb::PsOrders::Merge merge;
  *merge.add_id_files() = Write({1, 2});
  *merge.add_id_files() = Write({2, 3});
  *merge.add_id_files() = Write({7, 8}, /*are_candidates=*/true);
  EXPECT_THAT(Merged(merge), UnorderedElementsAre("1", "2", "3", "c7", "c8"));

  pb::Snapshot& rows = *merge.add_rows_of_ids();
  *rows.add_files() = SaveRows({1, 2, 3}, {});
  *rows.add_files() = SaveRows({3}, {1, 3});
  // While no candidate has a row, the model must know them by their other features.
  EXPECT_THAT(Merged(merge), UnorderedElementsAre("2", "3", "c7", "c8"));
  *rows.add_files() = SaveRows({8}, {});
  EXPECT_THAT(Merged(merge), UnorderedElementsAre("2", "3", "c8"));
}

TEST_F(KeptIdsTest, ASkippedPortionKeepsItsIdsButNotItsCandidates) {
  std::vector stored = {Write({1}), Write({7}, /*are_candidates=*/true)};
  for (pb::StoredFile& file : stored) file.set_is_skipped(true);
  EXPECT_THAT(Read(stored), UnorderedElementsAre("1"));
}

}  // namespace
}  // namespace shoal
