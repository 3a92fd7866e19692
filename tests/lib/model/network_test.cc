#include "lib/model/network.h"

#include <cmath>

#include "lib/model/isa.h"
#include "lib/model/metrics.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using Choice = std::tuple<std::string, std::string, std::string>;  // Type, task and features.

class GradientTest : public testing::TestWithParam<Choice> {};

TEST_P(GradientTest, MatchesFiniteDifferences) {
  const auto& [type, task, features] = GetParam();
  const pb::JobSpec spec = TestJob({"model={embeddingDim: 9, hidden: [5, 3]}", "model.type=" + type,
                                    "model.task=" + task, "data.features=" + features})
                               .spec();
  const pb::ModelLayout layout = NetworkLayout(spec, {});
  const std::unique_ptr<Model> model = MakeNetwork(spec, *ValueOf(ChooseIsa()).kernels);
  Random random(4);
  const auto noise = [&] { return static_cast<float>(random.Uniform() - 0.4); };

  Records records(Features(spec.data()), 7);
  for (size_t i = 0; i < records.size(); ++i) {
    records.label(i) = static_cast<float>(i % 2);
    std::ranges::generate(records.numerics(i), noise);
    std::ranges::generate(records.keys(i), [&] { return random.Below(5); });  // With repeats.
  }
  const Batch batch = records.Slice(0, records.size());
  std::vector<KeySet> keys(1);
  keys[0].Build(batch.keys, 3);
  Parameters weights{
      .tables = {std::vector<float>(keys[0].keys().size() * WidthOf(layout.tables(0)))},
      .dense = std::vector<float>(DenseBlocks(layout, 1).size())};
  std::ranges::generate(weights.tables[0], noise);
  std::ranges::generate(weights.dense, noise);

  Parameters gradient;
  Parameters unused;
  model->Differentiate(batch, keys, weights, /*scale=*/0.5, gradient);
  const auto check = [&](std::vector<float>& values, const std::vector<float>& slopes) {
    constexpr float kStep = 1e-3F;
    ASSERT_EQ(slopes.size(), values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const auto loss_at = [&, original = values[i]](float shift) {
        values[i] = original + shift;
        const double loss = model->Differentiate(batch, keys, weights, 1, unused);
        values[i] = original;
        return loss;
      };
      EXPECT_NEAR(2 * slopes[i], (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep), 3e-3) << i;
    }
  };
  check(weights.tables[0], gradient.tables[0]);
  check(weights.dense, gradient.dense);
}

INSTANTIATE_TEST_SUITE_P(
    Each, GradientTest,
    testing::Combine(
        testing::Values("linear", "fm", "wideDeep", "deepfm"),
        testing::Values("binary", "regression"),
        testing::Values(
            "[{type: numeric, columns: [x1..x2]}, {type: categorical, columns: [c1..c3]}]",
            "[{type: numeric, columns: [x1..x2]}]", "[{type: categorical, columns: [c1..c3]}]")));

TEST(NetworkTest, AFactorizationMachineSumsAllPairs) {
  const pb::JobSpec spec =
      TestJob({"model={type: fm, embeddingDim: 2}", "data.features[1].columns=[a, b, c]"}).spec();
  const std::vector<float> label = {0};
  const std::vector<float> x = {2};
  const std::vector<Key> ids = {1, 2, 3};
  std::vector<KeySet> keys(1);
  keys[0].Build(ids, 1);
  const Parameters weights{.tables = {{1, 2, 100, 3, 4, 200, 5, 6, 300}}, .dense = {1000, 10'000}};
  EXPECT_EQ(MakeNetwork(spec, baseline::kKernels)->Score({label, x, ids}, keys, weights)[0],
            10'000 + 2 * 1000 + 600 + (11 + 17 + 39));
}

TEST(NetworkTest, TheBiasStartsAtTheLogOddsOfTheLabels) {
  pb::Statistics statistics;
  statistics.set_label_mean(0.2);
  const pb::ModelLayout layout = NetworkLayout(TestJob({"model.task=binary"}).spec(), statistics);
  EXPECT_FLOAT_EQ(layout.dense().rbegin()->initializer().center(), std::log(0.25F));
  EXPECT_NE(
      NetworkLayout(TestJob({"model.bias=false"}).spec(), statistics).dense().rbegin()->name(),
      "bias");
}

TEST(TallyTest, AucCountsATieAsHalfHoweverItIsMerged) {
  Tally first(pb::ModelSpec::binary);
  Tally second(pb::ModelSpec::binary);
  first.Add(std::vector{-3.0F, 0.0F}, std::vector{0.0F, 0.0F});
  EXPECT_FALSE(first.Metrics().has_auc());
  second.Add(std::vector{-0.0F, -2.0F}, std::vector{1.0F, 1.0F});
  first.Merge(second.ToProto());
  EXPECT_EQ(first.Metrics().auc(), 2.5 / 4);
  EXPECT_NEAR(first.Metrics().log_loss(),
              (std::log1p(std::exp(-3)) + 2 * std::log(2) + std::log1p(std::exp(2))) / 4, 1e-6);
}

}  // namespace
}  // namespace shoal
