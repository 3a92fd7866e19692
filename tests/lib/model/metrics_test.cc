#include "lib/model/metrics.h"

#include <cmath>

#include "tests/support/matchers.h"

namespace shoal {
namespace {

using Floats = std::vector<float>;

TEST(TallyTest, AucCountsATieAsHalfHoweverItIsMerged) {
  Tally first({});
  Tally second({});
  first.Add(Floats{-3, 0}, Floats{0, 0});
  EXPECT_FALSE(first.Metrics().has_auc() || first.Metrics().has_pr_auc() ||
               first.Metrics().has_calibration());
  second.Add(Floats{-0.0F, -2}, Floats{1, 1});
  first.Merge(second.ToProto());
  EXPECT_EQ(first.Metrics().auc(), 2.5 / 4);
  EXPECT_NEAR(first.Metrics().log_loss(),
              (std::log1p(std::exp(-3)) + 2 * std::log(2) + std::log1p(std::exp(2))) / 4, 1e-6);
  EXPECT_DOUBLE_EQ(first.Metrics().pr_auc(), (1.0 / 2 + 2.0 / 3) / 2);
  EXPECT_NEAR(first.Metrics().calibration(),
              (1 / (1 + std::exp(3)) + 1 + 1 / (1 + std::exp(2))) / 2, 1e-6);
}

TEST(TallyTest, ClassesHaveAnAccuracyAndALogLoss) {
  Tally tally({Objective::Task::kMulticlass, 3});
  tally.Add(Floats{0, std::log(2.0F), 0, 1000, 1000, 0}, Floats{1, 1});
  EXPECT_EQ(tally.Metrics().accuracy(), 0.5);
  EXPECT_NEAR(tally.Metrics().log_loss(), std::log(2), 1e-6);
}

TEST(TallyTest, ErrorsAreOverAllOutputs) {
  Tally tally({Objective::Task::kRegression, 2});
  tally.Add(Floats{1, 7}, Floats{0, 0});
  EXPECT_EQ(tally.records(), 1);
  EXPECT_EQ(tally.Metrics().rmse(), 5);
  EXPECT_EQ(tally.Metrics().mae(), 4);
}

}  // namespace
}  // namespace shoal
