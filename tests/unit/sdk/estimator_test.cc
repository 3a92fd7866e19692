#include "tests/unit/sdk/job_fixture.h"

namespace shoal {
namespace {

using EstimatorTest = JobTest;
ON_ONE_AND_THREE_PS(EstimatorTest);

Input Repeating(const Batch& batch, int64_t times = INT64_MAX) {
  return [=]() mutable { return times-- > 0 ? absl::StatusOr<Batch>(batch) : EndOfData(); };
}

// The id tells the label.
const std::vector<float> kLabels = {0, 1};
const std::vector<Key> kIds = {10, 11};
const std::vector<float> kOnes(10, 1);
const Batch kClicks = {kLabels, {}, {kIds}, std::span(kOnes).first(2)};
const ModelSettings kLinear = {.type = "linear", .id_features = 1};

TEST_P(EstimatorTest, ItTrainsAndThenEvaluatesAndPredictsFromItsCheckpoint) {
  Client& client = Start();
  Estimator estimator =
      ValueOf(Estimator::Create(client, MakeBuiltInModel, kLinear, {{"sgd", 0.5}}));
  ASSERT_OK(estimator.Train(Repeating(kClicks),
                            {.steps = 2000, .checkpoint_every = 1000, .log_every = 1000}));
  EXPECT_THAT(client.Restore("other"),
              FailsWith("the choices are \"version-1000\", \"version-2000\""));
  const Variable weights = ValueOf(client.Find("ids/weights"));
  const Tensor trained = ValueOf(weights.Pull({10, 11}));
  const auto spoil = [&] { return weights.Assign({10, 11}, Floats({2, 1}, {5, -5})); };

  ASSERT_OK(spoil());
  EXPECT_THAT(ValueOf(estimator.Evaluate(Repeating(kClicks, 3))).auc,
              testing::Optional(testing::DoubleNear(0, 1e-5)));
  const Evaluation evaluation = ValueOf(estimator.Evaluate(Repeating(kClicks), {"", 2000}));
  EXPECT_EQ(evaluation.version, 2000);
  EXPECT_EQ(evaluation.records, 4000);
  EXPECT_NEAR(evaluation.loss, 0.001, 1e-4);
  EXPECT_THAT(evaluation.auc, testing::Optional(testing::DoubleNear(1, 1e-5)));
  ASSERT_OK(spoil());
  EXPECT_THAT(estimator.Predict(Repeating(kClicks, 1), {"", 2000}), Holds({0, 1}, 0, 0.002));
  EXPECT_EQ(ValueOf(weights.Pull({10, 11})), trained);
}

TEST_P(EstimatorTest, TrainingAndEvaluatingLosesNoStepAndCountsEachRoundAfresh) {
  Client& client = Start();
  Estimator estimator =
      ValueOf(Estimator::Create(client, MakeBuiltInModel, kLinear, {{"sgd", 0.5}}));
  const std::vector<float> flipped = {1, 0};
  const Batch contrary = {flipped, {}, kClicks.ids, kClicks.weights};
  int rounds = 0;
  const auto input = [&] { return Repeating(++rounds == 2 ? contrary : kClicks); };
  const std::vector<Evaluation> all = ValueOf(estimator.TrainAndEvaluate(
      Repeating(kClicks), {.steps = 5000, .checkpoint_every = 1000, .log_every = 1000},
      {input, 1000, 200}));
  ASSERT_EQ(all.size(), 5);
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(all[i].version, 1000 * (i + 1));
    EXPECT_EQ(all[i].records, 400);
    EXPECT_NEAR(all[i].auc.value(), i == 1 ? 0 : 1, 1e-5);
  }
  EXPECT_NEAR(ValueOf(ValueOf(StreamingAuc::Open(client, "training")).Value()).value(), 1, 1e-5);
}

TEST_P(EstimatorTest, TwoWorkersShareALinearAndDeepRegressorOfTwoLabels) {
  std::vector<float> values(20);
  for (size_t k = 0; k < values.size(); ++k) values[k] = 2.0F * static_cast<float>(k) / 19;
  const Batch all = {values, values, {}, kOnes};
  const auto half = [&](size_t which) {
    const auto own = std::span(values).subspan(10 * which, 10);
    return Batch{own, own, {}, std::span(kOnes).first(5)};
  };
  const ModelSettings settings = {.type = "wideDeep",
                                  .objective = {Objective::Task::kRegression, 2},
                                  .numerics = 2,
                                  .hidden = {2, 2}};
  const EstimatorOptions options = {{"adagrad", 0.001}, {{Part::kWide, {"adagrad", 0.001}}}};
  Client& client = Start(2);
  Client other = Connect(1);
  Estimator first = ValueOf(Estimator::Create(client, MakeBuiltInModel, settings, options));
  Estimator second = ValueOf(Estimator::Create(other, MakeBuiltInModel, settings, options));
  EXPECT_THAT(ValueOf(client.Find("numeric/weights")).Pull(), Holds({0, 0, 0, 0}));

  struct InRounds final : Hook {
    absl::StatusOr<Names> BeforeStep(Client& worker) override {
      SHOAL_RETURN_IF_ERROR(worker.EnterRound());
      return Names();
    }
    absl::Status AfterStep(Client& worker, const Values& /*fetched*/) override {
      return worker.LeaveRound();
    }
  };
  const auto run = [&](Estimator& estimator, size_t which) {
    const double before = ValueOf(estimator.Evaluate(Repeating(half(which), 1))).loss;
    EXPECT_THAT(estimator.Train(Repeating(half(which)),
                                {.steps = 10, .hooks = {std::make_shared<InRounds>()}}),
                IsOk());
    EXPECT_THAT((which == 0 ? client : other).Barrier(), IsOk());
    const Evaluation after = ValueOf(estimator.Evaluate(Repeating(half(which), 1)));
    EXPECT_LT(after.loss, before);
    EXPECT_EQ(after.version, 10);
    EXPECT_EQ(after.records, 10);
  };
  auto theirs = InBackground([&] { run(second, 1); });
  run(first, 0);
  theirs.get();
  EXPECT_EQ(ValueOf(first.Predict(Repeating({{}, all.numerics, {}, all.weights}, 1))).shape(),
            (Shape{10, 2}));
  ASSERT_OK(first.Export(output() + "/export"));
  EXPECT_THAT(TextOf(output() + "/export/schema.json"), testing::HasSubstr("\"numerics\": 2"));
  EXPECT_EQ(TextOf(output() + "/export/numeric&weights"),
            ValueOf(ValueOf(client.Find("numeric/weights")).Pull()).ToString() + "\n");
}

TEST_P(EstimatorTest, AModelOrABatchThatDoesNotAddUpIsRefused) {
  struct Mute final : Model {
    Layout Declare() const override { return {.dense = {{"w", {3}}}}; }
    absl::StatusOr<std::span<const float>> Score(const Batch& /*batch*/,
                                                 const Parameters& /*weights*/) override {
      return std::span<const float>();
    }
    absl::StatusOr<double> Differentiate(const Batch& /*batch*/, const Parameters& /*weights*/,
                                         float /*scale*/, Parameters& gradient) override {
      gradient.dense.pop_back();
      return 0;
    }
  };
  Client& client = Start();
  Estimator estimator = ValueOf(Estimator::Create(
      client, [](const ModelSettings& /*settings*/) { return std::make_unique<Mute>(); }, kLinear));
  EXPECT_THAT(estimator.Predict(Repeating(kClicks)),
              FailsWith("gave 0 scores, but 2 records with 1 outputs need 2"));
  EXPECT_THAT(estimator.Train(Repeating(kClicks)),
              FailsWith("has [] and 2 values in its tables and dense weights, and needs [] and 3"));
  EXPECT_THAT(estimator.Train(Repeating({kOnes, {}, kClicks.ids, kClicks.weights})),
              FailsWith("has 10 labels, and needs 2"));
  EXPECT_EQ(client.version(), 0);
}

}  // namespace
}  // namespace shoal
