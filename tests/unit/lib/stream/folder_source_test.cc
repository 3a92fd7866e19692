#include "lib/stream/folder/folder_source.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "tests/support/jobs.h"
#include "tests/support/memory_files.h"

namespace shoal {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class FolderSourceTest : public testing::Test {
 protected:
  // Polls until nothing is left, and commits as a master would, with a record for each line.
  // Returns each file that has new records, and how many of its records are old.
  std::vector<std::string> Take() {
    std::vector<std::string> taken;
    for (int idle = 0; idle < 3; ++idle) {
      ++poll.serial;
      const Polled polled = ValueOf(source->Next(poll, now += absl::Minutes(1)));
      if (polled.position) poll.position = *polled.position;
      for (const PlannedPortion& plan : polled.portions) {
        idle = 0;
        for (int i = 0; i < plan.source.files_size(); ++i) {
          const std::string& path = plan.source.files(i).path();
          pb::TakenFile& file = *poll.position.add_files() = plan.files[i];
          const int64_t lines = std::ranges::count(disk.BytesOf(path), '\n');
          if (lines > file.records()) taken.push_back(absl::StrCat(path, "+", file.records()));
          file.set_records(lines);
        }
      }
    }
    return taken;
  }

  void Restart() { source.emplace(spec, Output(disk, "out")); }

  MemoryFiles disk;
  const pb::JobSpec spec = TestJob({"data.train=null", "data.stream.folder=in"}).spec();
  std::optional<FolderSource> source{std::in_place, spec, Output(disk, "out")};
  Poll poll{.most_portions = 2};
  absl::Time now = absl::UnixEpoch();
};

TEST_F(FolderSourceTest, FilesComeInTheOrderOfTheirNumbersAndDraftsNever) {
  for (const char* name : {"p10.csv", "p9.csv", "day=2/a.csv", "_SUCCESS", ".a.csv", "b.csv.tmp",
                           "_temporary/c.csv", "d.csv._COPYING_"})
    disk.Put(absl::StrCat("in/", name), "1\n");
  EXPECT_THAT(Take(), ElementsAre("in/day=2/a.csv+0", "in/p9.csv+0", "in/p10.csv+0"));
  disk.Put("in/a.csv", "2\n");
  EXPECT_THAT(Take(), ElementsAre("in/a.csv+0"));
}

TEST_F(FolderSourceTest, AFileGivesOnlyWhatItHasNotGivenBefore) {
  disk.Put("in/a.csv", "1\n2\n");
  Take();
  disk.Put("in/a.csv", "1\n2\n3\n");
  EXPECT_THAT(Take(), ElementsAre("in/a.csv+2"));
  disk.Rename("in/a.csv", "in/done/a.csv");
  EXPECT_THAT(Take(), IsEmpty());
  disk.Put("in/a.csv", "4\n5\n6\n7\n");
  EXPECT_THAT(Take(), ElementsAre("in/a.csv+0"));
}

TEST_F(FolderSourceTest, ALogThatIsRotatedGivesEachRecordOnceAndACopyIsANewFile) {
  disk.Put("in/log", "1\n2\n");
  Take();
  disk.Put("in/log", "1\n2\n3\n");
  disk.Rename("in/log", "in/log.1");
  disk.Put("in/log", "4\n");
  EXPECT_THAT(Take(), ElementsAre("in/log+0", "in/log.1+2"));
  disk.Rename("in/log.1", "in/log.2");
  disk.Rename("in/log", "in/log.1");
  Restart();
  EXPECT_THAT(Take(), IsEmpty());
  disk.Delete("in/log.1");
  disk.Put("in/copy", "4\n");
  EXPECT_THAT(Take(), ElementsAre("in/copy+0"));
}

TEST_F(FolderSourceTest, AFileThatIsMendedAfterThePartThatWasTakenGoesOnFromThere) {
  const std::string start(9000, '\n');
  disk.Put("in/a.csv", start + "bad\n1\n");
  Take();
  poll.position.mutable_files(0)->set_is_whole(false);
  poll.position.mutable_files(0)->set_records(9000);
  disk.Put("in/a.csv", start + "1\n");
  Restart();
  EXPECT_THAT(Take(), ElementsAre("in/a.csv+9000"));
}

TEST_F(FolderSourceTest, AFolderThatIsAwayForAWhileIsNotReadAgain) {
  disk.Put("in/a.csv", "1\n");
  Take();
  disk.Delete("in/a.csv");
  EXPECT_THAT(Take(), IsEmpty());
  disk.Put("in/a.csv", "1\n");
  EXPECT_THAT(Take(), IsEmpty());
}

TEST_F(FolderSourceTest, ItRemembersEveryFileThatStaysAndOnlySoManyThatAreDeleted) {
  disk.Put("in/stays.csv", "1\n");
  for (int day = 0; day < 12; ++day) {
    const auto name = [&](int i) { return absl::StrCat("in/", day, "-", i, ".csv"); };
    for (int i = 0; i < 500; ++i) disk.Put(name(i), name(i) + "\n");
    if (day % 5 == 4) Restart();
    ASSERT_EQ(Take().size(), day == 0 ? 501 : 500);
    for (int i = 0; i < 500; ++i) disk.Delete(name(i));
    EXPECT_LT(poll.position.files_size(), 1000);
  }
  EXPECT_LT(poll.position.earlier_files().size(), 1500 * 40);
}

}  // namespace
}  // namespace shoal
