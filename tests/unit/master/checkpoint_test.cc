#include "master/checkpoint/evaluation_archive.h"
#include "master/checkpoint/save_pacer.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

absl::Time Second(double second) { return absl::UnixEpoch() + absl::Seconds(second); }

TEST(SavePacerTest, SavesComeMoreOftenWithLossesAndLessAgainWithout) {
  SavePacer pacer(Second(0));
  EXPECT_EQ(pacer.Interval(Second(1000)), absl::InfiniteDuration());
  pacer.OnSaved(absl::Seconds(2));
  pacer.OnLoss(Second(3600));
  EXPECT_EQ(pacer.Interval(Second(3600)), absl::Seconds(120));
  for (int loss = 1; loss <= 4; ++loss) pacer.OnLoss(Second(3600 + 25 * loss));
  EXPECT_EQ(pacer.Interval(Second(3700)), absl::Seconds(10));
  EXPECT_EQ(pacer.Interval(Second(13'600)), absl::Seconds(100));
}

TEST(SavePacerTest, ThePsOfOneNodeAreOneLoss) {
  SavePacer pacer(Second(0));
  pacer.OnSaved(absl::Seconds(2));
  for (int ps = 0; ps < 8; ++ps) pacer.OnLoss(Second(100));
  EXPECT_EQ(pacer.Interval(Second(100)), absl::Seconds(20));
}

class EvaluationArchiveTest : public testing::Test {
 protected:
  void EvaluateUpTo(int last) {
    const auto& known = committed.evaluations();
    for (int64_t version = known.empty() ? 1 : known.rbegin()->model_version() + 1; version <= last;
         ++version) {
      Commit commit{.record = committed};
      commit.record.add_evaluations()->set_model_version(version);
      Commit failed = commit;
      archive.Relieve(failed, serials);
      archive.Relieve(commit, serials);
      committed = commit.record;
    }
  }

  void ExpectShown(int most, int first, int last) const {
    pb::JobStatus status;
    archive.Describe(committed, most, status);
    ASSERT_EQ(status.evaluations_size(), last - first + 1);
    for (const pb::Evaluation& shown : status.evaluations())
      ASSERT_EQ(shown.model_version(), first++);
  }

  EvaluationArchive archive{{}};
  pb::CommitRecord committed;
  SerialSource serials{1};
};

TEST_F(EvaluationArchiveTest, TheCommitRecordStaysSmallAndTheStatusHasEachOnce) {
  EvaluateUpTo(1000);
  EXPECT_LE(committed.evaluations_size(), 64);
  ExpectShown(INT_MAX, 1, 1000);
  ExpectShown(100, 901, 1000);
}

TEST_F(EvaluationArchiveTest, AJobThatFallsBackForgetsTheLaterOnes) {
  EvaluateUpTo(60);
  const pb::CommitRecord earlier = committed;
  EvaluateUpTo(200);
  committed = earlier;
  ExpectShown(INT_MAX, 1, 60);
  EvaluateUpTo(300);
  ExpectShown(INT_MAX, 1, 300);
}

TEST_F(EvaluationArchiveTest, ThoseFromTheBestOnStayInTheCommitRecord) {
  committed.mutable_best()->set_version(100);
  EvaluateUpTo(300);
  EXPECT_THAT(committed.evaluations(0).model_version(),
              testing::AllOf(testing::Gt(1), testing::Le(100)));
}

}  // namespace
}  // namespace shoal
