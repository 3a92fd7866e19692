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

TEST(TallyTest, AWeightCountsAsThatManyRecordsInEveryTask) {
  const Floats scores = {0.5, -1, 2, 0.25, -3, 1};
  const Floats labels = {0, 1, 1, 0, 1, 0};
  const Floats weights = {3, 1, 0, 2, 1, 1};
  for (const Objective& objective : {Objective{}, Objective{Objective::Task::kRegression, 2},
                                     Objective{Objective::Task::kMulticlass, 2}}) {
    Tally weighted(objective);
    Tally repeated(objective);
    for (size_t i = 0; i < scores.size() / objective.outputs; ++i) {
      const auto own = std::span(scores).subspan(i * objective.outputs, objective.outputs);
      const auto label = std::span(labels).subspan(i * objective.labels_each());
      Tally one(objective);
      one.Add(own, label, std::span(weights).subspan(i, 1));
      weighted.Merge(one.ToProto());
      for (int copy = 0; copy < static_cast<int>(weights[i]); ++copy) repeated.Add(own, label);
    }
    EXPECT_EQ(Describe(weighted.Metrics()), Describe(repeated.Metrics()));
    EXPECT_NEAR(weighted.ConstantLoss(), repeated.ConstantLoss(), 1e-12);
    EXPECT_LT(weighted.EffectiveRecords(), repeated.EffectiveRecords());
  }
}

TEST(TallyTest, TheConstantIsTheLabelsMean) {
  Tally binary({});
  binary.Add(Floats{0, 0}, Floats{1, 0}, Floats{1, 3});
  EXPECT_NEAR(binary.ConstantLoss(), -0.25 * std::log(0.25) - 0.75 * std::log(0.75), 1e-12);

  Tally large({Objective::Task::kRegression, 1});
  large.Add(Floats{0, 0}, Floats{1e7, 1e7});
  EXPECT_EQ(large.ConstantLoss(), 0);
  large.Add(Floats{0, 0}, Floats{1e7 + 2, 1e7 + 2});
  EXPECT_NEAR(large.ConstantLoss(), 1, 1e-6);
}

}  // namespace
}  // namespace shoal
