#include <cmath>
#include <numeric>

#include "tests/unit/sdk/job_fixture.h"

namespace shoal {
namespace {

class TapeTest : public JobTest {
 protected:
  Variable Embedding(const std::string& name, int64_t width,
                     Initializer initializer = Initializer::Ones()) {
    return Declare({name, Type::kFloat32, {1024, width}, Kind::kHashed128, std::move(initializer)});
  }
};
ON_ONE_AND_THREE_PS(TapeTest);

// For the label 1.
double LossAt(double logit) { return std::log1p(std::exp(-logit)); }
double SlopeAt(double logit) { return -1 / (1 + std::exp(logit)); }

const Bags kA = {{Id(0, 0), Id(0, 1), Id(0, 2)}, {3}, {1, 2, 3}};
const Bags kB = {{Id(0, 1), Id(0, 2), Id(1, 1)}, {3}, {1, 2, 3}};

TEST_P(TapeTest, TheGoldenModelTakesItsTwoSteps) {
  struct Step {
    double logit, loss;
    std::vector<double> row_gradients, rows;
    double weight;
  };
  Client& client = Start();
  const Variable dense =
      Declare({.name = "W", .shape = {16, 1}, .initializer = Initializer::Constant(0.1)});
  const Variable embedding = Embedding("e", 1);
  for (const Step& golden : {Step{6.016,
                                  0.0024364376,
                                  {-0.002433472, -0.004866944, -0.007300416},
                                  {1.0012168, 1.0024334, 1.0036502},
                                  0.10001217},
                             Step{6.0330362,
                                  0.002395329,
                                  {-0.0023924622, -0.0047849244, -0.0071773864},
                                  {1.002413, 1.0048258, 1.0072389},
                                  0.10002413}}) {
    ASSERT_OK(Minimize(client, {.type = "sgd", .learning_rate = 0.5}, [&](Tape& tape) {
      const std::vector<double> weights = ValueOf(tape.Pull(dense)).ToDoubles();
      const double logit = 0.01 * std::reduce(weights.begin(), weights.end()) +
                           ValueOf(tape.LookUp(embedding, kA))[0];
      EXPECT_NEAR(logit, golden.logit, kGolden * golden.logit);
      EXPECT_NEAR(LossAt(logit), golden.loss, kGolden * golden.loss);
      Gradients gradients;
      gradients.Add("W", Floats({16, 1}, std::vector(16, 0.01 * SlopeAt(logit))));
      EXPECT_THAT(tape.Backward(std::vector{Floats({1, 1}, {SlopeAt(logit)})}, gradients), IsOk());
      EXPECT_THAT(ValueOf(gradients.SumOf("e")).values, Holds(golden.row_gradients, kGolden));
      return gradients;
    }));
    EXPECT_EQ(ValueOf(embedding.Pull(kA.keys)), Floats({3, 1}, golden.rows));
    EXPECT_THAT(dense.Pull(), Holds(std::vector(16, golden.weight), kGolden));
  }
}

TEST_P(TapeTest, TwoLookUpsOfOneVariableSumTheirGradientsAndStepOnce) {
  constexpr double kC = -0.00041210386;
  const auto in_columns = [](const std::vector<double>& multiples) {
    std::vector<double> values;
    for (const double multiple : multiples) values.insert(values.end(), 3, multiple * kC);
    return values;
  };
  Client& client = Start();
  for (const Optimizer& optimizer :
       std::vector<Optimizer>{{"sgd", 0.5},
                              {.type = "momentum", .learning_rate = 0.005, .momentum = 0.99},
                              {"ftrl", 0.01},
                              {"adam", 0.001},
                              {"adagrad", 0.04, 0.1},
                              {"rmsprop", 0.001}}) {
    const ModelScope scope(client, optimizer.type);
    const auto differentiate = [&](const Variable& first, const Variable& second) {
      Tape tape(client);
      std::vector<Tensor> slopes;
      for (const Tensor& logits :
           {ValueOf(tape.LookUp(first, kA)), ValueOf(tape.LookUp(second, kB))}) {
        EXPECT_NEAR(LossAt(logits[0]), 0.0024756851, 1e-10);
        slopes.push_back(Floats({1, 3}, std::vector(3, SlopeAt(logits[0]) / 6)));
      }
      EXPECT_THAT(tape.Backward(slopes, client.gradients()), IsOk());
    };
    const Variable a = Embedding(optimizer.type + "/a", 3);
    const Variable b = Embedding(optimizer.type + "/b", 3);
    const Variable shared = Embedding(optimizer.type + "/shared", 3);
    const Variable summed = Embedding(optimizer.type + "/summed", 3);
    differentiate(a, b);
    differentiate(shared, shared);
    Gradients& gradients = client.gradients();
    EXPECT_EQ(gradients.entries().back().ids,
              (Ids{Id(0, 0), Id(0, 1), Id(0, 2), Id(0, 1), Id(0, 2), Id(1, 1)}));
    const Gradients::Entry sum = ValueOf(gradients.SumOf(shared.name()));
    EXPECT_EQ(sum.ids, (Ids{Id(0, 0), Id(0, 1), Id(0, 2), Id(1, 1)}));
    EXPECT_THAT(sum.values, Holds(in_columns({1, 3, 5, 3}), kGolden));
    for (const Variable& separate : {a, b})
      EXPECT_THAT(ValueOf(gradients.SumOf(separate.name())).values,
                  Holds(in_columns({1, 2, 3}), kGolden));

    gradients.Add(summed.name(), *sum.ids, sum.values);
    ASSERT_OK(client.ReportScope(optimizer, client.version()));
    const Tensor after = ValueOf(shared.Pull(*sum.ids));
    EXPECT_NE(after[0], 1);
    EXPECT_THAT(summed.Pull(*sum.ids), Holds(after.ToDoubles(), kGolden));
  }
}

TEST_P(TapeTest, CombinersDivideByTheCountAndAnEmptyBagIsZeros) {
  Client& client = Start();
  const Variable e = Embedding("e", 1);
  const Bags bags = {{1, 2, 3, 1, 2}, {4, 4, 5}, {1, 2, 3, 2, 5}};
  Tape tape(client);
  EXPECT_THAT(tape.LookUp(e, bags), Holds({8, 0, 5}));
  ASSERT_OK(e.Assign({1}, Floats({1, 1}, {100})));  // The tape does not pull it again.
  EXPECT_THAT(tape.LookUp(e, bags, Combiner::kMean), Holds({2, 0, 5}));
  EXPECT_THAT(tape.LookUp(e, {bags.keys, bags.ends}, Combiner::kSqrtN), Holds({2, 0, 1}));
  EXPECT_THAT(tape.LookUp(e, Bags{{1}, {2}}), FailsWith("ends at 2, but there are 1 keys"));

  const Tensor ones = Floats({3, 1}, {1, 1, 1});
  Gradients gradients;
  EXPECT_THAT(tape.Backward(std::vector{ones, ones}, gradients),
              FailsWith("2 gradients for 3 look-ups"));
  EXPECT_THAT(tape.Backward(std::vector{ones, ones, Floats({1}, {1})}, gradients),
              FailsWith("is float32 [1], but must be float32 [3, 1]"));
  EXPECT_THAT(gradients.entries(), testing::IsEmpty());
  ASSERT_OK(tape.Backward(std::vector{ones, ones, ones}, gradients));
  EXPECT_THAT(ValueOf(gradients.SumOf("e")).values,
              Holds({3 + 0.75 + 1, 7 + 5.5 + 1.5, 3 + 0.75 + 0.5}));
}

TEST_P(TapeTest, AClickModelTrainsUntilItsDataEnds) {
  Client& client = Start();
  const std::vector embeddings = {Embedding("user", 8, Initializer::TruncatedNormal(0.001)),
                                  Embedding("item", 8, Initializer::TruncatedNormal(0.001))};
  const Variable dense = Declare({"dense"});
  int read = 0;
  double loss = 0;
  Loop loop(client, [&](const Names& /*wanted*/, const Values& /*fed*/) -> absl::StatusOr<Values> {
    if (++read > 40) return EndOfData();
    const double sign = read % 2 == 0 ? 1 : -1;  // Only the user tells the label.
    SHOAL_RETURN_IF_ERROR(
        Minimize(client, {"sgd", 0.5}, [&](Tape& tape) {
          double logit = 0.1 * ValueOf(tape.Pull(dense))[0];
          for (const int e : {0, 1}) {
            for (const double value :
                 ValueOf(tape.LookUp(embeddings[e], Bags{{read % (2 + e)}, {1}})).ToDoubles())
              logit += value;
          }
          loss = LossAt(sign * logit);
          Gradients gradients;
          gradients.Add("dense", Floats({}, {0.1 * sign * SlopeAt(sign * logit)}));
          EXPECT_THAT(
              tape.Backward(
                  std::vector(2, Floats({1, 8}, std::vector(8, sign * SlopeAt(sign * logit)))),
                  gradients),
              IsOk());
          return gradients;
        }).status());
    return Values();
  });
  ASSERT_OK(loop.Run());
  EXPECT_EQ(client.version(), 40);
  EXPECT_LT(loss, 0.05);
}

TEST_P(TapeTest, AStepCanShowItsInputsActivationsWeightsAndGradients) {
  Client& client = Start();
  std::vector<Variable> embeddings;
  for (const char* name : {"a", "b", "c", "d"}) embeddings.push_back(Embedding(name, 1));
  const Variable lower =
      Declare({.name = "lower", .shape = {4}, .initializer = Initializer::Constant(0.25)});
  const Variable upper = Declare({.name = "upper", .initializer = Initializer::Ones()});
  Loop loop(client, [&](const Names& /*wanted*/, const Values& fed) {
    Tape tape(client);
    const Tensor w = ValueOf(tape.Pull(lower));
    const double top = ValueOf(tape.Pull(upper))[0];
    std::vector<double> inputs;
    double hidden = 0;
    for (const Variable& embedding : embeddings) {
      inputs.push_back(
          ValueOf(tape.LookUp(embedding, Ids{static_cast<int64_t>(fed.at("id")[0])}))[0]);
      hidden += inputs.back() * w[inputs.size() - 1];
    }
    const double slope = SlopeAt(top * hidden);
    Gradients gradients;
    gradients.Add("upper", Floats({}, {slope * hidden}));
    gradients.Add("lower", Floats({4}, std::vector(4, slope * top * inputs[0])));
    EXPECT_THAT(tape.Backward(std::vector(4, Floats({1, 1}, {slope * top * w[0]})), gradients),
                IsOk());
    ValueOf(client.Report(gradients, {"sgd", 0.5}, tape.version()));
    return Values{{"inputs", Floats({4}, inputs)},
                  {"hidden", Tensor::Scalar(hidden)},
                  {"lower", w},
                  {"d/gradient", ValueOf(gradients.SumOf("d")).values}};
  });
  double last_hidden = 0;
  for (int step = 0; step < 5; ++step) {
    const Values values = *ValueOf(
        loop.Step({"inputs", "hidden", "lower", "d/gradient"}, {{"id", Tensor::Scalar(7)}}));
    EXPECT_NEAR(values.at("hidden")[0], 4 * values.at("inputs")[0] * values.at("lower")[0], 1e-6);
    last_hidden = values.at("hidden")[0];
    EXPECT_LT(values.at("d/gradient")[0], 0);
  }
  EXPECT_GT(last_hidden, 1.5);
}

}  // namespace
}  // namespace shoal
