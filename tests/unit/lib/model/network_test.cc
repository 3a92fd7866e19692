#include <cmath>

#include "lib/data/features/batch.h"
#include "lib/model/calling.h"
#include "lib/model/layout.h"
#include "lib/model/settings.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using Task = Objective::Task;

struct Inputs {
  size_t numerics;
  size_t id_features;
  bool sparse_format;
  bool has_lists;  // And weights.
};

class GradientTest : public testing::TestWithParam<std::tuple<std::string, Objective>> {
 protected:
  static void ExpectFiniteDifferences(const Inputs& inputs);
};

void GradientTest::ExpectFiniteDifferences(const Inputs& inputs) {
  const auto& [type, objective] = GetParam();
  const bool has_lists = inputs.has_lists;
  // The batch's seed stays the same, and so do the values that it drops.
  const float dropout = has_lists ? 0.25F : 0;
  const std::unique_ptr<Model> model =
      ValueOf(MakeBuiltInModel({.type = type,
                                .objective = objective,
                                .numerics = inputs.numerics,
                                .id_features = inputs.id_features,
                                .embedding_dim = 9,
                                .hidden = {5, 3},
                                .sparse_format = inputs.sparse_format,
                                .dropout = dropout,
                                .cross_rank = 2,
                                .experts = 2,
                                .head_hidden = {2}}));
  const pb::ModelLayout layout = ValueOf(CheckedLayout(model->Declare()));
  Random random(4);
  const auto noise = [&] { return static_cast<float>(random.Uniform() - 0.4); };

  Records records(inputs.numerics, inputs.id_features, objective.labels_each());
  for (int i = 0; i < 7; ++i) {
    std::vector<Key> ids;
    std::vector<uint32_t> ends;
    std::vector<float> shares;
    while (ends.size() < inputs.id_features) {
      for (uint64_t count = has_lists ? random.Below(4) : 1; count > 0; --count) {
        ids.push_back(random.Below(5));  // With repeats.
        shares.push_back(has_lists ? noise() : 1);
      }
      ends.push_back(ids.size());
    }
    std::ranges::generate(
        records.Add(std::vector(objective.labels_each(), static_cast<float>(i % 2)),
                    has_lists ? 1 + noise() : 1, {ids, ends, shares}),
        noise);
  }
  const Batch batch = records.batch();
  std::vector<KeySet> keys(1);
  Parameters weights{.dense = std::vector<float>(DenseBlocks(layout, 1).size())};
  FindKeys(*model, batch, 3, keys, weights);
  weights.tables = {std::vector<float>(keys[0].keys().size() * WidthOf(layout.tables(0)))};
  std::ranges::generate(weights.tables[0], noise);
  std::ranges::generate(weights.dense, noise);

  Parameters gradient;
  Parameters unused;
  ASSERT_THAT(CheckedGradient(*model, batch, weights, /*scale=*/0.5, gradient), IsOk());
  const auto check = [&](std::vector<float>& values, const std::vector<float>& slopes) {
    constexpr float kStep = 1e-3F;
    ASSERT_EQ(slopes.size(), values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const auto loss_at = [&, original = values[i]](float shift) {
        values[i] = original + shift;
        const double loss = ValueOf(CheckedGradient(*model, batch, weights, 1, unused));
        values[i] = original;
        return loss;
      };
      // Either side will do where a ReLU has its corner between the two.
      const double above = (loss_at(kStep) - loss_at(0)) / kStep;
      const double below = (loss_at(0) - loss_at(-kStep)) / kStep;
      const double tolerance = 3e-3 * (1 + std::abs(slopes[i])) + std::abs(above - below) / 2;
      EXPECT_NEAR(2 * slopes[i], (above + below) / 2, tolerance) << i;
    }
  };
  check(weights.tables[0], gradient.tables[0]);
  check(weights.dense, gradient.dense);
}

TEST_P(GradientTest, MatchesFiniteDifferences) {
  for (const bool has_lists : {false, true}) {
    for (const Inputs& inputs : {Inputs{2, 3, false, has_lists},
                                 {2, 0, false, has_lists},
                                 {0, 3, false, has_lists},
                                 {0, 2, true, has_lists}}) {
      SCOPED_TRACE(absl::StrFormat("%d numerics, %d ids, lists %d", inputs.numerics,
                                   inputs.id_features, has_lists));
      ExpectFiniteDifferences(inputs);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, GradientTest,
                         testing::Combine(testing::Values("linear", "fm", "mf", "mlp", "wideDeep",
                                                          "deepfm", "dcn", "dcnV2", "dlrm", "mmoe"),
                                          testing::Values(Objective{Task::kBinary},
                                                          Objective{Task::kRegression},
                                                          Objective{Task::kRegression, 2},
                                                          Objective{Task::kMulticlass, 3})));

// Of one record, whose keys are distinct.
std::vector<float> ScoresOf(const ModelSettings& settings, const std::vector<float>& numerics,
                            const KeyLists& ids, Parameters weights) {
  const std::vector<uint32_t> rows = {0, 1, 2};
  const std::vector<float> one = {1};
  weights.rows_used = {rows};
  const std::unique_ptr<Model> model = ValueOf(MakeBuiltInModel(settings));
  const std::span<const float> scores = ValueOf(model->Score({{}, numerics, ids, one}, weights));
  return {scores.begin(), scores.end()};
}

const std::vector<Key> kThreeKeys = {1, 2, 3};

TEST(NetworkTest, OnLibsvmAFactorizationMachinePairsTheValuesOfOneList) {
  EXPECT_THAT(ScoresOf({.type = "fm",
                        .id_features = 1,
                        .embedding_dim = 1,
                        .bias = false,
                        .sparse_format = true},
                       {}, {kThreeKeys, std::vector<uint32_t>{3}, std::vector<float>{1, 2, 3}},
                       {.tables = {{2, 1000, 5, 0, 7, 0}}}),
              testing::ElementsAre(1000 + 2 * 10 + 2 * 21 + 10 * 21));
}

TEST(NetworkTest, AFactorizationMachineSumsAllPairs) {
  EXPECT_THAT(ScoresOf({.type = "fm", .numerics = 1, .id_features = 3, .embedding_dim = 2}, {2},
                       {kThreeKeys},
                       {.tables = {{1, 2, 100, 3, 4, 200, 5, 6, 300}}, .dense = {1000, 10'000}}),
              testing::ElementsAre(10'000 + 2 * 1000 + 600 + (11 + 17 + 39)));
}

TEST(NetworkTest, EachOutputWeighsThePairsForItself) {
  EXPECT_THAT(
      ScoresOf({.type = "fm",
                .objective = {Task::kMulticlass, 2},
                .id_features = 3,
                .embedding_dim = 1,
                .bias = false},
               {}, {kThreeKeys}, {.tables = {{2, 100, 0, 3, 0, 1000, 5, 0, 0}}, .dense = {1, -2}}),
      testing::ElementsAre(100 + (6 + 10 + 15), 1000 - 2 * (6 + 10 + 15)));
}

TEST(NetworkTest, ACrossLayerMultipliesByTheInput) {
  // The MLP's two weights are 0. Then: w = (1, 1), b = (10, 20), and the output takes both.
  EXPECT_THAT(ScoresOf({.type = "dcn", .numerics = 2, .cross_layers = 1, .bias = false}, {2, 3}, {},
                       {.tables = {{}}, .dense = {0, 0, 1, 1, 10, 20, 1, 100}}),
              testing::ElementsAre((2 * 5 + 10 + 2) + 100 * (3 * 5 + 20 + 3)));
}

TEST(NetworkTest, TheBiasStartsAtTheLogOddsOfTheLabels) {
  pb::Statistics statistics;
  statistics.set_label_mean(0.2);
  const auto last_of = [&](const std::string& change) {
    return ValueOf(MakeBuiltInModel(SettingsOf(TestJob({change}).spec(), statistics)))
        ->Declare()
        .dense.back();
  };
  EXPECT_FLOAT_EQ(last_of("model.task=binary").center, std::log(0.25F));
  EXPECT_NE(last_of("model.bias=false").name, "bias");
}

TEST(NetworkTest, DropoutKeepsTheMeanAndFollowsTheSeed) {
  constexpr int kWidth = 4000;
  const std::unique_ptr<Model> model = ValueOf(MakeBuiltInModel({.type = "mlp",
                                                                 .objective = {Task::kRegression},
                                                                 .numerics = 1,
                                                                 .hidden = {kWidth},
                                                                 .bias = false,
                                                                 .dropout = 0.3F}));
  const std::vector<float> one = {1};
  const std::vector<float> zero = {0};
  const Parameters weights{
      .tables = {{}}, .dense = std::vector<float>(size_t{3} * kWidth, 1), .rows_used = {{}}};
  const auto gradient_for = [&](uint64_t seed) {
    Parameters gradient;
    const double loss =
        ValueOf(CheckedGradient(*model, {zero, one, {}, one, seed}, weights, 1, gradient));
    EXPECT_NEAR(std::sqrt(2 * loss), 2 * kWidth, 0.04 * 2 * kWidth);
    return gradient.dense;
  };
  const std::vector<float> first = gradient_for(1);
  EXPECT_NEAR(static_cast<double>(std::ranges::count(first, 0.0F)) / 3 / kWidth, 0.3, 0.03);
  EXPECT_NE(gradient_for(2), first);
  EXPECT_EQ(gradient_for(1), first);
  EXPECT_THAT(ValueOf(model->Score({{}, one, {}, one}, weights)), testing::ElementsAre(2 * kWidth));
}

}  // namespace
}  // namespace shoal
