#include "tests/support/golden_steps.h"
#include "tests/unit/sdk/job_fixture.h"

namespace shoal {
namespace {

class ReportTest : public JobTest {
 protected:
  Variable Given(const Tensor& values) {
    return Declare({absl::StrFormat("v%d", ++declared_), values.type(), values.shape(),
                    Kind::kIndexed, Initializer::Given(values)});
  }

  static void Step(Client& client, const Optimizer& optimizer,
                   const std::vector<Gradients::Entry>& entries) {
    Gradients gradients;
    for (const Gradients::Entry& entry : entries) gradients.Add(entry);
    const int64_t version = client.version();
    EXPECT_EQ(ValueOf(client.Report(gradients, optimizer, version)).version, version + 1);
  }

 private:
  int declared_ = 0;
};
ON_ONE_AND_THREE_PS(ReportTest);

double ToleranceOf(Type type) { return type == Type::kFloat16 ? 1e-3 : 1e-6; }

auto TensorsOf(Type type) {
  return [type](Shape shape, const std::vector<double>& values) {
    return Tensor::From(type, std::move(shape), values);
  };
}

MATCHER_P2(IsVerdict, accepted, version, "") {
  return arg.ok() && arg->accepted == accepted && arg->version == version;
}

TEST_P(ReportTest, EachOptimizerReachesTheGoldenValuesDenseAndSparse) {
  Client& client = Start();
  for (const GoldenSteps& golden : GoldenOptimizerSteps()) {
    const Variable dense = Given(Floats({4}, {1, 1, 1, 1}));
    const Variable indexed = Given(Floats({4, 1}, {1, 1, 1, 1}));
    const Variable hashed = Declare(
        {dense.name() + "h", Type::kFloat32, {4, 1}, Kind::kHashed128, Initializer::Ones()});
    const Tensor rows = Floats({2, 1}, {1, 2});
    for (const std::vector<double>& after : golden.after) {
      SCOPED_TRACE(dense.name() + " " + golden.optimizer.type);
      Step(client, golden.optimizer,
           {{dense.name(), {}, Floats({4}, {1, 2, 3, 4})},
            {indexed.name(), Ids{1, 2}, rows},
            {hashed.name(), Ids{1, 2}, rows}});
      EXPECT_THAT(dense.Pull(), Holds(after, kGolden));
      EXPECT_THAT(indexed.Pull(), Holds({1, after[0], after[1], 1}, kGolden));
      EXPECT_THAT(hashed.Pull({0, 1, 2, 3}), Holds({1, after[0], after[1], 1}, kGolden));
    }
  }
}

TEST_P(ReportTest, AdamCountsTheStepsOfTheVariableAndIdleRowsStandStill) {
  Client& client = Start();
  const Variable v = Declare({"v", Type::kFloat32, {0, 1}, Kind::kHashed64, Initializer::Ones()});
  const Optimizer adam{.type = "adam", .learning_rate = 0.1};
  Step(client, adam, {{"v", Ids{0}, Floats({1, 1}, {1})}});
  Step(client, adam, {{"v", Ids{1, 2, 3}, Floats({3, 1}, {1, 1, 1})}});
  EXPECT_THAT(v.Pull({0, 1, 2, 3}),
              Holds({0.90000004, 0.92558634, 0.92558634, 0.92558634}, kGolden));
  EXPECT_EQ(ValueOf(v.PullSlot("firstMoment", Ids{0})).type(), Type::kFloat64);
  EXPECT_THAT(v.PullSlot("firstMoment", Ids{0}), Holds({0.1}, kGolden));
}

TEST_P(ReportTest, AdagradReachesTheGoldenValuesInEachPrecision) {
  Client& client = Start();
  for (const Type type : {Type::kFloat16, Type::kFloat32, Type::kFloat64}) {
    SCOPED_TRACE(NameOf(type));
    const double t = ToleranceOf(type);
    const auto of = TensorsOf(type);
    const Variable a = Given(of({2}, {1, 2}));
    const Variable b = Given(of({2}, {3, 4}));
    const Variable sparse_a = Given(of({2, 1}, {1, 2}));
    const Variable sparse_b = Given(of({2, 1}, {3, 4}));
    const Variable repeated = Given(of({2, 1}, {1, 2}));
    const Variable merged = Given(of({2, 1}, {1, 2}));
    // Two objects for one optimizer, the second with a rate that is read at run time.
    const Optimizer first{.learning_rate = 3};
    const Optimizer second{.learning_rate = ValueOf(Given(of({1}, {3})).Pull())[0]};
    for (const Optimizer& optimizer : {first, second, first}) {
      Step(client, optimizer,
           {{a.name(), {}, of({2}, {0.1, 0.1})},
            {b.name(), {}, of({2}, {0.01, 0.01})},
            {sparse_a.name(), Ids{0}, of({1, 1}, {0.1})},
            {sparse_b.name(), Ids{1}, of({1, 1}, {0.01})},
            {repeated.name(), Ids{1, 1}, of({2, 1}, {0.1, 0.1})},
            {merged.name(), Ids{1}, of({1, 1}, {0.2})}});
      EXPECT_EQ(ValueOf(repeated.Pull()), ValueOf(merged.Pull()));
    }
    EXPECT_THAT(a.Pull(), Holds({-1.6026098728, -0.6026098728}, t, t));
    EXPECT_THAT(b.Pull(), Holds({2.7156791687, 3.7156791687}, t, t));
    EXPECT_THAT(sparse_a.Pull(), Holds({-1.6026098728, 2}, t, t));
    EXPECT_THAT(sparse_b.Pull(), Holds({3, 3.7156791687}, t, t));
    EXPECT_THAT(repeated.Pull(), Holds({1, -2.2969854}, t, t));
    EXPECT_THAT(ValueOf(a.Slots()), testing::ElementsAre("accumulator"));
    const Tensor slot = ValueOf(a.PullSlot("accumulator"));
    EXPECT_EQ(std::pair(slot.type(), slot.shape()), std::pair(type, Shape{2}));
  }
}

TEST_P(ReportTest, LookUpsReachTheGoldenValuesInEachPrecision) {
  Client& client = Start();
  for (const Type type : {Type::kFloat16, Type::kFloat32, Type::kFloat64}) {
    SCOPED_TRACE(NameOf(type));
    const double t = ToleranceOf(type);
    const auto of = TensorsOf(type);
    const Variable twice = Given(of({2}, {1, 2}));
    const Variable doubled = Given(of({2}, {1, 2}));
    for (int step = 0; step < 3; ++step) {
      ASSERT_OK(Minimize(client, {.learning_rate = 2}, [&](Tape& tape) {
        for (const Variable& variable : {twice, twice, doubled})
          ValueOf(tape.LookUp(variable, Ids{0}));
        Gradients gradients;
        EXPECT_THAT(tape.Backward(std::vector{of({1}, {1}), of({1}, {1}), of({1}, {2})}, gradients),
                    IsOk());
        return gradients;
      }));
      EXPECT_EQ(ValueOf(twice.Pull()), ValueOf(doubled.Pull()));
    }
    EXPECT_THAT(twice.Pull(), Holds({-3.5308352, 2}, t, t));

    const Variable w = Given(of({2, 2}, {1, 2, 3, 4}));
    ASSERT_OK(Minimize(client, {.learning_rate = 1}, [&](Tape& tape) {
      const Tensor row = ValueOf(tape.LookUp(w, Ids{0}));
      const double product = 4 * row[0] + 5 * row[1];
      Gradients gradients;
      EXPECT_THAT(
          tape.Backward(std::vector{of({1, 2}, {2 * product * 4, 2 * product * 5})}, gradients),
          IsOk());
      EXPECT_THAT(gradients.entries()[0].values, Holds({112, 140}));
      return gradients;
    }));
    EXPECT_THAT(w.Pull(), Holds({0, 1, 3, 4}, 0, 0.01));
  }
}

TEST_P(ReportTest, AResetStartsWeightsAndSlotsAfreshEveryTime) {
  Client& client = Start();
  for (const Type type : {Type::kFloat16, Type::kFloat32, Type::kFloat64}) {
    const double t = ToleranceOf(type);
    const Variable w = Given(Tensor::From(
        type, {1, 6}, {0.00872496, -0.106952, 0.110467, 0.226505, -0.0147257, -0.0105945}));
    const Tensor gradient = Tensor::From(
        type, {1, 6}, {-5.91278e-5, 5.31673e-5, -2.5779e-6, 4.29153e-5, -8.4877e-5, -9.48906e-5});
    for (int round = 0; round < 100; ++round) {
      ASSERT_OK(w.Reset());
      Step(client, {.learning_rate = 1}, {{w.name(), Ids{0}, gradient}});
      ASSERT_THAT(w.PullSlot("accumulator"), Holds(std::vector(6, 0.1), t, t));
      ASSERT_THAT(
          w.Pull(),
          Holds({0.00891194, -0.10712013, 0.11047515, 0.22636929, -0.0144573, -0.01029443}, t, t));
    }
  }
}

TEST_P(ReportTest, SyncModeTakesAStepOnEveryThirdReportOfItsVersion) {
  Client& client = Start(1, {"training={mode: sync, batchesPerStep: 3}"});
  const Optimizer sgd{.type = "sgd", .learning_rate = 0.1};
  for (int i = 0; i < 3; ++i) ASSERT_OK(client.Report({}, sgd, 0));
  const Variable x = Declare({.name = "x", .shape = {1}, .initializer = Initializer::Constant(2)});
  const Variable y = Declare(
      {.name = "y", .shape = {2}, .initializer = Initializer::Given(Floats({2}, {12, 13}))});
  const Variable rows = Declare({"rows", Type::kFloat32, {2}});
  Gradients x_only;
  x_only.Add("x", Floats({1}, {0.1}));
  const auto with = [&](const Gradients::Entry& more) {
    Gradients gradients = x_only;
    gradients.Add(more);
    return gradients;
  };
  Gradients standard = with({"y", {}, Floats({2}, {0.03, 0.06})});
  standard.Add("rows", {1}, Floats({1}, {5}));

  EXPECT_THAT(client.Report(standard, sgd, 2),
              FailsWith("of version 2, but the model is at version 1"));
  EXPECT_THAT(client.Report(with({"z", {}, Floats({1}, {1})}), sgd, 1),
              FailsWith("no variable \"z\""));
  EXPECT_THAT(client.Report(with({"y", {}, Floats({1}, {1})}), sgd, 1),
              FailsWith("is float32 [1], but must be float32 [2]"));
  EXPECT_THAT(client.Report(with({"y", Ids{0}, Floats({1, 2}, {1, 1})}), sgd, 1),
              FailsWith("is float32 [1, 2], but must be float32 [1]"));
  EXPECT_THAT(client.Report(with({"y", Ids{2}, Floats({1}, {1})}), sgd, 1),
              FailsWith("has 2 rows, counted from 0, and so no row 2"));
  EXPECT_THAT(client.Report(with({"y", Ids{0}, Floats({1}, {NAN})}), sgd, 1),
              FailsWith("must be finite"));
  EXPECT_THAT(client.Report(standard, {.type = "sdg"}, 1),
              FailsWith("optimizer.type: unknown value \"sdg\""));
  EXPECT_THAT(client.Report(standard, sgd, 0), IsVerdict(false, 1));
  EXPECT_THAT(client.Report(standard, sgd, 1), IsVerdict(true, 1));
  EXPECT_THAT(client.Report(x_only, sgd, 1), IsVerdict(true, 1));
  EXPECT_THAT(x.Pull(), Holds({2}));
  EXPECT_THAT(client.Report(standard, sgd, 1), IsVerdict(true, 2));
  EXPECT_EQ(ValueOf(x.Pull()), Floats({1}, {1.99}));
  EXPECT_EQ(ValueOf(y.Pull()), Floats({2}, {11.998, 12.996}));
  EXPECT_THAT(rows.Pull(), Holds({0, -1}));
}

TEST_P(ReportTest, SyncModeCanAverageRowsToo) {
  Client& client = Start(1, {"training={mode: sync, batchesPerStep: 2, sparseReduction: mean}"});
  const Variable v = Declare({"v", Type::kFloat32, {2}});
  for (const int row : {0, 1}) {
    Gradients gradients;
    gradients.Add("v", {0, row}, Floats({2}, {-1, -1}));
    ASSERT_OK(client.Report(gradients, {.type = "sgd", .learning_rate = 1}, 0));
  }
  EXPECT_THAT(v.Pull(), Holds({1.5, 0.5}));
}

TEST_P(ReportTest, AsyncModeTakesEveryReportAndCanScaleItByItsAge) {
  Client& client = Start(1, {"training.scaleByStaleness=true"});
  const Variable v = Declare({"v"});
  Gradients gradients;
  gradients.Add("v", Floats({}, {-12}));
  for (int version = 1; version <= 5; ++version)
    EXPECT_THAT(client.Report(gradients, {.type = "sgd", .learning_rate = 1}, 0),
                IsVerdict(true, version));
  EXPECT_THAT(v.Pull(), Holds({12 + 12 + 6 + 4 + 3}));
}

TEST_P(ReportTest, ABatchThatIsRejectedIsComputedAgainUpTo64Times) {
  Client& client = Start(2, {"training={mode: sync, batchesPerStep: 1}"});
  Client rival = Connect(1);
  const Variable v = Declare({"v"});
  int attempts = 0;
  const auto overtaken = [&](int times) {
    attempts = 0;
    return Minimize(client, {}, [&](Tape& tape) {
      ValueOf(tape.Pull(v));
      if (++attempts <= times) ValueOf(rival.Report({}, {}, tape.version()));
      return Gradients();
    });
  };
  EXPECT_EQ(ValueOf(overtaken(63)), 64);
  EXPECT_EQ(attempts, 64);
  EXPECT_THAT(overtaken(64), FailsWith("too old 64 times"));
}

TEST_P(ReportTest, AScopeUpdatesItsOwnVariablesAndTheRoots) {
  Client& client = Start();
  const Variable root = Declare({"root"});
  const auto gather = [&] {
    for (const char* name : {"root", "shared", "left"})
      client.gradients().Add(name, Floats({}, {-1}));
  };
  const auto leave_by_an_error = [&]() -> absl::Status {
    const ModelScope scope(client, "left");
    Declare({"shared"});
    Declare({"left"});
    gather();
    return client.Find("nothing").status();
  };
  ASSERT_FALSE(leave_by_an_error().ok());
  EXPECT_EQ(client.scope(), "");
  EXPECT_THAT(client.gradients().entries(), testing::IsEmpty());

  const ModelScope scope(client, "right");
  const Variable shared = Declare({"shared"});
  Declare({"count", Type::kInt64});
  EXPECT_EQ(client.TrainableVariables().size(), 2);
  gather();
  ASSERT_OK(client.ReportScope({.type = "sgd", .learning_rate = 1}, 0));
  EXPECT_THAT(root.Pull(), Holds({1}));
  EXPECT_THAT(shared.Pull(), Holds({1}));
  EXPECT_THAT(ValueOf(client.Find("left")).Pull(), Holds({0}));
}

}  // namespace
}  // namespace shoal
