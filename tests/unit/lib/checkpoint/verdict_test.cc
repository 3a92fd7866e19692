#include "lib/checkpoint/verdict.h"

#include "lib/checkpoint/milestones.h"
#include "lib/spec/epoch_shape.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Optional;

// A constant has a loss of 0.5.
pb::Evaluation& Evaluate(pb::CommitRecord& commit_record, double loss, int64_t records = 10'000) {
  pb::Checkpoint& checkpoint = *commit_record.mutable_checkpoint();
  checkpoint.set_version(checkpoint.version() + 1);
  pb::Evaluation& evaluation = *commit_record.add_evaluations();
  evaluation.set_model_version(checkpoint.version());
  evaluation.set_records(records);
  evaluation.set_constant_loss(0.5);
  evaluation.mutable_metrics()->set_log_loss(loss);
  return evaluation;
}

pb::CommitRecord StoppingEarly() {
  pb::CommitRecord commit_record;
  pb::TrainingSpec& training = *commit_record.mutable_job()->mutable_spec()->mutable_training();
  training.mutable_early_stopping()->set_metric("logLoss");
  training.mutable_early_stopping()->set_patience(1);
  *commit_record.mutable_blueprint()->mutable_shape() = EpochShape(1, 1, 0).ToProto();
  return commit_record;
}

TEST(VerdictTest, ALossFailsOnceItIsATenthAboveTheConstants) {
  pb::CommitRecord commit_record;
  EXPECT_EQ(WhyWorseThanConstant(commit_record), std::nullopt);
  Evaluate(commit_record, 0.549);
  EXPECT_EQ(WhyWorseThanConstant(commit_record), std::nullopt);
  Evaluate(commit_record, 0.551);
  EXPECT_THAT(WhyWorseThanConstant(commit_record),
              Optional(AllOf(HasSubstr("log loss of 0.551"), HasSubstr("a constant has 0.5."),
                             HasSubstr("learningRate"))));
}

TEST(VerdictTest, ARegressionIsJudgedByItsSquaredError) {
  pb::CommitRecord commit_record;
  Evaluate(commit_record, 0).mutable_metrics()->set_rmse(0.74);
  EXPECT_EQ(WhyWorseThanConstant(commit_record), std::nullopt);
  Evaluate(commit_record, 0).mutable_metrics()->set_rmse(0.75);
  EXPECT_THAT(WhyWorseThanConstant(commit_record),
              Optional(HasSubstr("mean squared error of 0.5625")));
}

TEST(VerdictTest, AFewRecordsConvictOnlyOfAGrossError) {
  pb::CommitRecord commit_record;
  Evaluate(commit_record, 0.7, /*records=*/10);
  EXPECT_EQ(WhyWorseThanConstant(commit_record), std::nullopt);
  Evaluate(commit_record, 0.7).set_effective_records(10);
  EXPECT_EQ(WhyWorseThanConstant(commit_record), std::nullopt);
  Evaluate(commit_record, 3, /*records=*/10);
  EXPECT_NE(WhyWorseThanConstant(commit_record), std::nullopt);
}

TEST(VerdictTest, NothingIsJudgedWithoutAConstantsLoss) {
  pb::CommitRecord commit_record;
  Evaluate(commit_record, 3).set_constant_loss(0);  // The labels do not vary.
  EXPECT_EQ(WhyWorseThanConstant(commit_record), std::nullopt);
  Evaluate(commit_record, 3).clear_constant_loss();  // It is of format version 2.
  EXPECT_EQ(WhyWorseThanConstant(commit_record), std::nullopt);
}

TEST(VerdictTest, UnderEarlyStoppingTheKeptModelIsJudged) {
  pb::CommitRecord commit_record = StoppingEarly();
  for (const double loss : {0.4, 3.0}) {
    Evaluate(commit_record, loss);
    PassMilestone(commit_record);
  }
  ASSERT_TRUE(HasStoppedEarly(commit_record));
  EXPECT_EQ(WhyWorseThanConstant(commit_record), std::nullopt);
}

}  // namespace
}  // namespace shoal
