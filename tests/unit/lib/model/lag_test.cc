// What a batch does about the others that are in flight: centring and damping.
#include <cmath>
#include <vector>

#include "lib/model/damping.h"
#include "shoal/model.h"
#include "tests/support/matchers.h"
#include "worker/crowding.h"

namespace shoal {
namespace {

using Spec = pb::OptimizerSpec;
using testing::ElementsAre;
using testing::FloatNear;

std::vector<float> SlopesOf(const Objective& objective, std::vector<float> scores,
                            const std::vector<float>& labels, const std::vector<float>& weights,
                            int lag) {
  objective.Differentiate({.labels = labels, .weights = weights, .lag = lag}, 1, scores);
  return scores;
}

TEST(CentringTest, ABatchKeepsItsShareOfTheOffsetAndAllOfTheRest) {
  const Objective regression{Objective::Task::kRegression};
  EXPECT_THAT(SlopesOf(regression, {9, 7, 50}, {0, 0, 0}, {1, 1, 0}, 0), ElementsAre(9, 7, 0));
  EXPECT_THAT(SlopesOf(regression, {9, 7, 50}, {0, 0, 0}, {1, 1, 0}, 3), ElementsAre(3, 1, 0));
  EXPECT_THAT(SlopesOf(regression, {9, 7}, {0, 0}, {0, 0}, 3), ElementsAre(0, 0));
}

TEST(CentringTest, EachClassHasAnOffsetOfItsOwn) {
  const Objective classes{Objective::Task::kMulticlass, 3};
  const std::vector<float> scores = {2, 0, -1, 1, 1, 0};
  const std::vector<float> plain = SlopesOf(classes, scores, {1, 2}, {1, 2}, 0);
  const std::vector<float> centred = SlopesOf(classes, scores, {1, 2}, {1, 2}, 4);
  for (size_t k = 0; k < 3; ++k)
    EXPECT_THAT(centred[k] + centred[3 + k], FloatNear((plain[k] + plain[3 + k]) / 5, 1e-6F));
}

TEST(CentringTest, OneUnsureRecordDoesNotBearTheErrorOfThoseThatAreSureAndWrong) {
  std::vector<float> scores(100, 30);
  scores[0] = 0;
  const std::vector<float> slopes =
      SlopesOf({}, scores, std::vector<float>(100, 0), std::vector<float>(100, 1), 31);
  EXPECT_LT(std::abs(slopes[0]), 1);
}

double Damping(Spec::Type type, const DampedStep& step) {
  Spec optimizer;
  optimizer.set_type(type);
  return DampingOf(step, optimizer);
}

DampedStep FirstStepOfEmbeddings(int lag, float crowding) {
  return {.contention = {lag, crowding},
          .part = pb::Variable::EMBEDDINGS,
          .is_in_table = true,
          .first_lag = lag,
          .steps_before = 0,
          .summed_batches = 1};
}

TEST(DampingTest, ItGrowsWithLagAndCrowdingAndFadesAsAdagradsStepsShrink) {
  DampedStep step = FirstStepOfEmbeddings(31, 192);
  EXPECT_NEAR(Damping(Spec::adagrad, step), 4 * 31, 0.01);
  EXPECT_LT(Damping(Spec::adagrad, FirstStepOfEmbeddings(31, 3)), 2.5);
  EXPECT_EQ(Damping(Spec::adagrad, FirstStepOfEmbeddings(0, 192)), 1);
  const double of_adam = Damping(Spec::adam, step);
  step.steps_before = 1'000'000;
  EXPECT_LT(Damping(Spec::adagrad, step), 1.01);
  EXPECT_EQ(Damping(Spec::adam, step), of_adam);
}

TEST(DampingTest, LagCountsForLessAfterAnUndampedStart) {
  DampedStep step = FirstStepOfEmbeddings(32, 192);
  step.first_lag = 0;
  EXPECT_EQ(Damping(Spec::adagrad, step), Damping(Spec::adagrad, FirstStepOfEmbeddings(8, 192)));
}

TEST(DampingTest, AVeryLongLagCountsByItsRootExceptForTheBias) {
  DampedStep step = FirstStepOfEmbeddings(128, 48);
  EXPECT_NEAR(Damping(Spec::adagrad, step), 64, 0.01);
  step.part = pb::Variable::WIDE;
  step.is_in_table = false;
  EXPECT_NEAR(Damping(Spec::adagrad, step), 128, 0.01);
}

TEST(DampingTest, SgdIsDampedOnlyInDenseWeights) {
  DampedStep step = FirstStepOfEmbeddings(30, 192);
  EXPECT_EQ(Damping(Spec::sgd, step), 1);
  step.is_in_table = false;
  EXPECT_EQ(Damping(Spec::sgd, step), 16);
}

TEST(CrowdingTest, ItSumsTheRootsOfEachIdsUsesByItsWeight) {
  pb::ModelLayout layout;
  layout.add_tables()->add_variables()->set_part(pb::Variable::EMBEDDINGS);
  layout.add_tables()->add_variables()->set_part(pb::Variable::WIDE);
  pb::ModelSpec model;
  model.set_type(pb::ModelSpec::deepfm);
  CrowdingMeter meter(model, layout);
  // Four records, each with a shared id and one of its own.
  const std::vector<uint32_t> rows = {0, 1, 0, 2, 0, 3, 0, 4};
  const std::vector<float> ones(4, 1);
  const std::vector<float> halves(8, 0.5);
  Parameters weights;
  weights.rows_used = {rows, rows};
  RowUses uses(weights);
  EXPECT_EQ(meter.Measure({.weights = ones}, uses), 2 + 1);
  EXPECT_EQ(meter.Measure({.ids = {.weights = halves}, .weights = ones}, uses), 1.5);
  model.set_type(pb::ModelSpec::wideDeep);
  EXPECT_EQ(CrowdingMeter(model, layout).Measure({.weights = ones}, uses), 0.75);
}

}  // namespace
}  // namespace shoal
