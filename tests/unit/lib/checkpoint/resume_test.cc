#include "lib/checkpoint/resume.h"

#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"

namespace shoal {
namespace {

// A stream that has saved checkpoints 1 and 2.
class FallBackTest : public testing::Test {
 protected:
  FallBackTest() {
    current.mutable_stream();
    for (const int number : {1, 2}) {
      current.mutable_checkpoint()->set_number(number);
      current.set_number(number);
      EXPECT_THAT(output.Commit(current), IsOk());
    }
  }

  absl::StatusOr<pb::CommitRecord> FallBackAs(int64_t number) {
    current.set_number(number);
    return FallBack(output, current, "a file is gone");
  }

  MemoryFiles files;
  const Output output{files, "out"};
  pb::CommitRecord current = IndexedCommitRecord({"data.train=null", "data.stream.folder=in"});
};

TEST_F(FallBackTest, ItIsRepeatedAfterACommitThatOnlySeemedToFail) {
  ASSERT_THAT(output.Commit(ValueOf(FallBackAs(3))), IsOk());
  const pb::Checkpoint again = ValueOf(FallBackAs(4)).checkpoint();
  EXPECT_EQ(again.number(), 1);
  EXPECT_EQ(again.era(), 4);
}

TEST_F(FallBackTest, ItNeverGoesBehindARollback) {
  current.mutable_checkpoint()->set_era(2);
  EXPECT_TRUE(absl::IsDataLoss(FallBackAs(3).status()));
}

TEST_F(FallBackTest, ADeposedMasterDoesNotTakeWhatWasSweptForDamage) {
  pb::CommitRecord newer = current;
  newer.set_incarnation(3);
  for (const int number : {3, 4}) {
    newer.set_number(number);
    newer.mutable_checkpoint()->set_number(number);
    ASSERT_THAT(output.Commit(newer), IsOk());
  }
  EXPECT_TRUE(absl::IsAborted(FallBackAs(3).status()));
}

}  // namespace
}  // namespace shoal
