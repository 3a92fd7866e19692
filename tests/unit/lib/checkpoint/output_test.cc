#include "lib/checkpoint/output.h"

#include "lib/base/hash.h"
#include "lib/checkpoint/resume.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"

namespace shoal {
namespace {

using testing::ElementsAre;

class OutputTest : public testing::Test {
 protected:
  OutputTest() { files.Put("data.csv", "label,x,id\n"); }

  pb::CommitRecord NewMaster() {
    return ValueOf(TakeOver(output, TestJob(), Occasion::kStart, 1, "")).commit_record;
  }

  absl::Status CommitNext(pb::CommitRecord& commit_record) {
    commit_record.set_number(commit_record.number() + 1);
    return output.Commit(commit_record);
  }

  pb::StoredFile WriteSnapshot(const std::string& name) {
    RecordWriter writer = ValueOf(output.CreateSnapshot(name));
    pb::SnapshotRecord record;
    record.mutable_head()->set_version(7);
    EXPECT_THAT(writer.Append(record), IsOk());
    EXPECT_THAT(writer.Append(record), IsOk());
    return ValueOf(writer.Finish());
  }

  absl::Status ReadBack(const pb::StoredFile& file) {
    pb::Snapshot snapshot;
    *snapshot.add_files() = file;
    return output.ReadSnapshot(snapshot, [](const auto&) { return absl::OkStatus(); });
  }

  MemoryFiles files;
  const Output output{files, "out"};
};

TEST_F(OutputTest, ANewMasterFencesTheOld) {
  pb::CommitRecord old_master = NewMaster();
  const pb::CommitRecord new_master = NewMaster();
  EXPECT_TRUE(absl::IsAborted(CommitNext(old_master)));
  EXPECT_EQ(ValueOf(output.Read()).commit_records.at(0).incarnation(), new_master.incarnation());
}

TEST_F(OutputTest, ANewMasterTakesOverWhereverInItsWriteTheOldCommits) {
  for (int steps = 0; steps < 3; ++steps) {
    pb::CommitRecord old_master = NewMaster();
    int to_go = steps;
    files.before_write = [&] {
      if (to_go-- == 0) CommitNext(old_master).IgnoreError();
      return absl::OkStatus();
    };
    EXPECT_THAT(TakeOver(output, TestJob(), Occasion::kStart, 1, "").status(), IsOk()) << steps;
    files.before_write = absl::OkStatus;
    EXPECT_TRUE(absl::IsAborted(CommitNext(old_master))) << steps;
  }
}

TEST_F(OutputTest, TheFenceHoldsAfterItsCommitRecordIsRetired) {
  pb::CommitRecord old_master = NewMaster();
  pb::CommitRecord new_master = NewMaster();
  ASSERT_THAT(CommitNext(new_master), IsOk());
  EXPECT_TRUE(absl::IsAborted(CommitNext(old_master)));
  EXPECT_THAT(ValueOf(files.List("out/checkpoints")), ElementsAre("manifest-0000000003"));
}

TEST_F(OutputTest, SweepsOnlyWhatCanNeverBeNeeded) {
  pb::CommitRecord commit_record = NewMaster();
  SerialSource serials(commit_record.incarnation());
  files.Put("out/checkpoints/notes.txt", "mine");
  WriteSnapshot(Output::SnapshotName(0, 1, serials.Next()));  // An attempt that was abandoned.
  for (int number = 1; number <= 3; ++number) {
    pb::Checkpoint& checkpoint = *commit_record.mutable_checkpoint();
    checkpoint.set_number(number);
    checkpoint.set_attempt(serials.Next());
    checkpoint.clear_snapshots();
    *checkpoint.add_snapshots()->add_files() =
        WriteSnapshot(Output::SnapshotName(0, 1, checkpoint.attempt()));
    ASSERT_THAT(CommitNext(commit_record), IsOk());
  }
  WriteSnapshot(Output::SnapshotName(0, 1, serials.Next()));  // One that is under way.
  ASSERT_THAT(CommitNext(commit_record), IsOk());
  EXPECT_THAT(ValueOf(files.List("out/checkpoints")),
              ElementsAre("manifest-0000000003", "manifest-0000000005", "notes.txt",
                          "snapshot-00000-1-1000000003", "snapshot-00000-1-1000000004",
                          "snapshot-00000-1-1000000005"));
}

TEST_F(OutputTest, EveryFlippedBitAndEveryTruncationIsDamage) {
  const pb::StoredFile file = WriteSnapshot("s");
  std::string& bytes = files.BytesOf("out/checkpoints/s");
  const std::string intact = bytes;
  ASSERT_THAT(ReadBack(file), IsOk());
  for (size_t bit = 0; bit < 8 * intact.size(); ++bit) {
    bytes = intact;
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << bit % 8));
    ASSERT_TRUE(absl::IsDataLoss(ReadBack(file))) << bit;
    bytes = intact.substr(0, bit / 8);
    ASSERT_TRUE(absl::IsDataLoss(ReadBack(file))) << bit;
  }
}

TEST_F(OutputTest, EachSectionOfAFileIsReadAndDamagedByItself) {
  RecordWriter writer = ValueOf(output.CreateSnapshot("s"));
  const pb::StoredFile first = writer.EndSection();
  ASSERT_THAT(writer.Append(pb::SnapshotRecord()), IsOk());
  const pb::StoredFile second = ValueOf(writer.Finish());
  EXPECT_THAT(ReadBack(second), IsOk());
  files.BytesOf("out/checkpoints/s").pop_back();
  EXPECT_THAT(ReadBack(first), IsOk());
  EXPECT_TRUE(absl::IsDataLoss(ReadBack(second)));
}

TEST_F(OutputTest, AFileThatIsCutShortIsMissingUnlessASuccessorHasTakenOver) {
  pb::CommitRecord next = NewMaster();
  next.set_number(next.number() + 1);
  *next.mutable_checkpoint()->add_snapshots()->add_files() = WriteSnapshot("s");
  EXPECT_EQ(ValueOf(output.FindMissing(next)).of_checkpoint, std::nullopt);
  files.BytesOf("out/checkpoints/s").pop_back();
  EXPECT_EQ(ValueOf(output.FindMissing(next)).of_checkpoint, "out/checkpoints/s");
  NewMaster();
  EXPECT_TRUE(absl::IsAborted(output.FindMissing(next).status()));
}

TEST_F(OutputTest, ANewerFormatIsRefusedByVersion) {
  NewMaster();
  std::string& bytes = files.BytesOf("out/checkpoints/manifest-0000000001");
  bytes[8] = kFormatVersion + 1;
  const uint64_t checksum = HashBytes(bytes.substr(0, 12));
  std::memcpy(&bytes[12], &checksum, sizeof checksum);
  EXPECT_THAT(FindResumePoint(output, TestJob(), Occasion::kStart),
              FailsWith("has format version 4, and this Shoal reads up to version 3"));
}

}  // namespace
}  // namespace shoal
