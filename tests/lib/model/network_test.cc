#include "lib/model/network.h"

#include <cmath>

#include "lib/data/features.h"
#include "lib/model/isa.h"
#include "lib/model/metrics.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using Choice = std::tuple<std::string, std::string, std::string,
                          bool>;  // Type, task, data, and whether there are lists and weights.

class GradientTest : public testing::TestWithParam<Choice> {};

TEST_P(GradientTest, MatchesFiniteDifferences) {
  const auto& [type, task, data, has_lists] = GetParam();
  const pb::JobSpec spec = TestJob({"model={embeddingDim: 9, hidden: [5, 3]}", "model.type=" + type,
                                    "model.task=" + task, data})
                               .spec();
  pb::Statistics statistics;
  statistics.set_fields(2);
  const pb::ModelLayout layout = NetworkLayout(spec, statistics);
  const std::unique_ptr<Model> model = MakeNetwork(spec, statistics, *ValueOf(ChooseIsa()).kernels);
  Random random(4);
  const auto noise = [&] { return static_cast<float>(random.Uniform() - 0.4); };

  const Features features(spec.data());
  Records records(features.dense_inputs(), features.keyed_inputs(statistics));
  for (int i = 0; i < 7; ++i) {
    std::vector<Key> ids;
    std::vector<uint32_t> ends;
    std::vector<float> shares;
    while (ends.size() < features.keyed_inputs(statistics)) {
      for (uint64_t count = has_lists ? random.Below(4) : 1; count > 0; --count) {
        ids.push_back(random.Below(5));  // With repeats.
        shares.push_back(has_lists ? noise() : 1);
      }
      ends.push_back(ids.size());
    }
    std::ranges::generate(
        records.Add(static_cast<float>(i % 2), has_lists ? 1 + noise() : 1, {ids, ends, shares}),
        noise);
  }
  const Batch batch = records.batch();
  std::vector<KeySet> keys(1);
  keys[0].Build(batch.ids.keys, 3);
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
    testing::Combine(testing::Values("linear", "fm", "wideDeep", "deepfm"),
                     testing::Values("binary", "regression"),
                     testing::Values("data.features=[{type: numeric, columns: [x1..x2]}, {type: "
                                     "categorical, columns: [c1..c3]}]",
                                     "data.features=[{type: numeric, columns: [x1..x2]}]",
                                     "data.features=[{type: categorical, columns: [c1..c3]}]",
                                     "data={train: [libffm]}"),
                     testing::Bool()));

TEST(NetworkTest, OnLibsvmAFactorizationMachinePairsTheValuesOfOneList) {
  const pb::JobSpec spec =
      TestJob({"model={type: fm, embeddingDim: 1, bias: false}", "data={train: [libsvm]}"}).spec();
  pb::Statistics statistics;
  statistics.set_fields(1);
  const std::vector<Key> ids = {1, 2, 3};
  Records records(0, 1);
  records.Add(0, 1, {ids, std::vector<uint32_t>{3}, std::vector<float>{1, 2, 3}});
  std::vector<KeySet> keys(1);
  keys[0].Build(ids, 1);
  const Parameters weights{.tables = {{2, 1000, 5, 0, 7, 0}}};
  EXPECT_EQ(
      MakeNetwork(spec, statistics, baseline::kKernels)->Score(records.batch(), keys, weights)[0],
      1000 + 2 * 10 + 2 * 21 + 10 * 21);
}

TEST(NetworkTest, AFactorizationMachineSumsAllPairs) {
  const pb::JobSpec spec =
      TestJob({"model={type: fm, embeddingDim: 2}", "data.features[1].columns=[a, b, c]"}).spec();
  const std::vector<float> label = {0};
  const std::vector<float> x = {2};
  const std::vector<Key> ids = {1, 2, 3};
  std::vector<KeySet> keys(1);
  keys[0].Build(ids, 1);
  const Parameters weights{.tables = {{1, 2, 100, 3, 4, 200, 5, 6, 300}}, .dense = {1000, 10'000}};
  EXPECT_EQ(MakeNetwork(spec, {}, baseline::kKernels)->Score({label, x, {ids}}, keys, weights)[0],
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
