#include <numeric>

#include "tests/unit/sdk/job_fixture.h"

namespace shoal {
namespace {

using VariableTest = JobTest;
ON_ONE_AND_THREE_PS(VariableTest);

const Initializer kStartAtOne = Initializer::Ones();

TEST_P(VariableTest, EachInitializerGivesItsValues) {
  Start();
  EXPECT_EQ(ValueOf(Declare({"ones", Type::kInt32, {4}, Kind::kIndexed, kStartAtOne}).Pull()),
            Ints({4}, {1, 1, 1, 1}));
  EXPECT_EQ(
      ValueOf(Declare({"eights", Type::kInt32, {4}, Kind::kIndexed, Initializer::Constant(8.0)})
                  .Pull()),
      Ints({4}, {8, 8, 8, 8}));
  const Tensor given = Floats({2, 2}, {1, 2, 3, 4});
  EXPECT_EQ(
      ValueOf(Declare({.name = "given", .shape = {2, 2}, .initializer = Initializer::Given(given)})
                  .Pull()),
      given);
  EXPECT_EQ(ValueOf(Declare({"scalar"}).Pull()), Floats({}, {0}));

  const Variable normal = Declare(
      {.name = "normal", .shape = {100, 100}, .initializer = Initializer::TruncatedNormal(0.5)});
  const std::vector<double> drawn = ValueOf(normal.Pull()).ToDoubles();
  EXPECT_THAT(drawn, testing::Each(testing::AllOf(testing::Gt(-1), testing::Lt(1))));
  EXPECT_NEAR(std::reduce(drawn.begin(), drawn.end()) / 1e4, 0, 0.02);
  EXPECT_NEAR(std::sqrt(std::inner_product(drawn.begin(), drawn.end(), drawn.begin(), 0.0) / 1e4),
              0.5 * 0.8796, 0.01);
  ASSERT_OK(normal.Add({3}, Tensor(Type::kFloat32, {1, 100})));
  EXPECT_THAT(normal.Pull({3}), Holds({drawn.begin() + 300, drawn.begin() + 400}));
}

TEST_P(VariableTest, ItIsRegisteredFirstAndInitializedOnce) {
  Client& client = Start(2);
  const VariableSpec spec{.name = "w",
                          .type = Type::kInt32,
                          .shape = {4},
                          .initializer = Initializer::Given(Ints({4}, {1, 1, 1, 1}))};
  const Variable w = ValueOf(client.Register(spec));
  Client other = Connect(1);
  const Variable same = ValueOf(other.Register(spec));
  EXPECT_FALSE(ValueOf(w.IsInitialized()));
  EXPECT_THAT(w.Pull(), FailsWith("registered but not initialized"));
  ASSERT_OK(w.Initialize());
  EXPECT_TRUE(ValueOf(w.IsInitialized()));
  ASSERT_OK(w.Add(Ints({4}, {1, 2, 3, 4})));
  ASSERT_OK(same.Initialize());
  EXPECT_THAT(same.Pull(), Holds({2, 3, 4, 5}));
  EXPECT_THAT(ValueOf(other.Find("w")).Pull(), Holds({2, 3, 4, 5}));
}

TEST_P(VariableTest, EveryTypeAndKindIsAssignedAddedAndPulled) {
  Start();
  for (const Type type : {Type::kInt8, Type::kInt16, Type::kInt32, Type::kInt64, Type::kFloat16,
                          Type::kFloat32, Type::kFloat64}) {
    for (const Kind kind : {Kind::kIndexed, Kind::kHashed64, Kind::kHashed128}) {
      const Variable v = Declare({absl::StrFormat("%s/%d", NameOf(type), static_cast<int>(kind)),
                                  type,
                                  {5000, 3},
                                  kind,
                                  kStartAtOne});
      ASSERT_OK(v.Assign({4999, 0}, Tensor::From(type, {2, 3}, {1, 2, 3, -4, -5, -6})));
      ASSERT_OK(v.Add({0, 700, 0}, Tensor::From(type, {3, 3}, {1, 1, 1, 2, 2, 2, 10, 20, 30})));
      EXPECT_EQ(ValueOf(v.Pull({700, 4999, 1, 0})),
                Tensor::From(type, {4, 3}, {3, 3, 3, 1, 2, 3, 1, 1, 1, 7, 16, 25}));
    }
  }
}

TEST_P(VariableTest, PullsAndAssignsGiveTheGoldenValues) {
  Start();
  EXPECT_EQ(ValueOf(Declare({"a", Type::kInt32, {4, 2}, Kind::kIndexed, kStartAtOne}).Pull({1, 3})),
            Ints({2, 2}, {1, 1, 1, 1}));
  const Variable b = Declare({"b", Type::kInt32, {4}});
  ASSERT_OK(b.Add(Ints({4}, {1, 2, 3, 4})));
  EXPECT_THAT(b.Pull(), Holds({1, 2, 3, 4}));
  ASSERT_OK(b.Assign(Ints({4}, {1, 2, 3, 4})));
  EXPECT_THAT(b.Pull(), Holds({1, 2, 3, 4}));
  const Variable c = Declare({"c", Type::kFloat32, {4, 2}});
  ASSERT_OK(c.Assign({1, 2}, Floats({2, 2}, {1, 2, 3, 4})));
  EXPECT_EQ(ValueOf(c.Pull()), Floats({4, 2}, {0, 0, 1, 2, 3, 4, 0, 0}));
}

TEST_P(VariableTest, ALargeOneComesBackWholeAndItsIntegersExact) {
  Start();
  std::vector<int64_t> values(30'001);
  std::iota(values.begin(), values.end(), INT64_MAX - 100'000);
  const Variable v = Declare({"v", Type::kInt64, {30'001}});
  ASSERT_OK(v.Add(Tensor::Of({30'001}, values)));
  EXPECT_EQ(ValueOf(v.Pull()), Tensor::Of({30'001}, values));
}

TEST_P(VariableTest, AListOfAssignsRunsInOrderOrNotAtAll) {
  Client& client = Start();
  const Variable v = Declare({"v", Type::kInt32, {2}});
  const std::vector<Ids> ids = {{0, 1}, {1}};
  ASSERT_OK(client.Assign(std::vector{v, v}, ids, std::vector{Ints({2}, {1, 2}), Ints({1}, {3})}));
  EXPECT_THAT(client.Assign(std::vector{v, v}, ids, std::vector{Ints({2}, {7, 7})}),
              FailsWith("2 variables, 2 lists of ids and 1 tensors"));
  EXPECT_THAT(
      client.Assign(std::vector{v, v}, ids, std::vector{Ints({2}, {7, 7}), Floats({1}, {7})}),
      FailsWith("is float32 [1], but must be int32 [1]"));
  EXPECT_THAT(v.Pull(), Holds({1, 3}));
}

TEST_P(VariableTest, AHashedOneGrowsPastItsHintAndTellsKeysByBothHalves) {
  Start();
  const Variable v = Declare({"v", Type::kInt32, {1}, Kind::kHashed128});
  const Ids keys = {Id(0, 1), Id(1, 1), Id(1, 0), Id(-1, -1)};
  EXPECT_THAT(v.Pull(keys), Holds({0, 0, 0, 0}));
  EXPECT_EQ(ValueOf(v.CountKeys()), 0);
  ASSERT_OK(v.Assign(keys, Ints({4}, {1, 2, 3, 4})));
  EXPECT_THAT(v.Pull(keys), Holds({1, 2, 3, 4}));
  EXPECT_EQ(ValueOf(v.CountKeys()), 4);
}

TEST_P(VariableTest, AKeyThatIsNotAdmittedReadsAsZerosAndOnlyAnAssignCreatesIt) {
  Client& client = Start();
  const Variable never = Declare({.name = "never",
                                  .shape = {4, 2},
                                  .kind = Kind::kHashed64,
                                  .initializer = kStartAtOne,
                                  .admission = 0});
  Gradients gradients;
  gradients.Add("never", {7}, Floats({1, 2}, {1, 1}));
  ASSERT_OK(client.Report(gradients, {}, 0));
  EXPECT_THAT(never.Pull({7}), Holds({0, 0}));
  EXPECT_EQ(ValueOf(never.CountKeys()), 0);
  ASSERT_OK(never.Assign({7}, Floats({1, 2}, {5, 6})));
  ASSERT_OK(never.Add({7}, Floats({1, 2}, {1, 1})));
  EXPECT_THAT(never.Pull({7}), Holds({6, 7}));

  const Variable some =
      Declare({.name = "some", .shape = {0}, .kind = Kind::kHashed64, .admission = 0.25});
  Ids keys;
  for (int key = 0; key < 4000; ++key) keys.emplace_back(key);
  ASSERT_OK(some.Create(keys));
  EXPECT_NEAR(ValueOf(some.CountKeys()), 1000, 100);
}

TEST_P(VariableTest, AFilterDeletesTheRowsThatWereMarked) {
  Start();
  const Variable v = Declare({"v", Type::kInt64, {4, 8}, Kind::kHashed128, kStartAtOne});
  const Ids marked = {Id(10, 10), Id(10, 10), Id(12, 12)};
  ASSERT_OK(v.Mark(marked, "g", 12));
  ASSERT_OK(v.Filter("i==g", 12, 0.5));
  EXPECT_EQ(ValueOf(v.CountKeys()), 0);

  const Ids all = {Id(10, 10), Id(11, 11), Id(12, 12)};
  ASSERT_OK(v.Add(all, Tensor::From(Type::kInt64, {3, 8}, std::vector(24, 1.0))));
  ASSERT_OK(v.Mark(marked, "g", 12));
  EXPECT_THAT(v.PullSlot("g", all), Holds({12, 0, 12}));
  ASSERT_OK(v.Filter("i==g", 12, 0.5));
  EXPECT_EQ(ValueOf(v.CountKeys()), 1);
  EXPECT_THAT(v.Pull({Id(11, 11)}), Holds(std::vector(8, 2.0)));
  ASSERT_OK(v.Create(all));
  EXPECT_THAT(v.Pull({Id(12, 12)}), Holds(std::vector(8, 1.0)));
  EXPECT_THAT(v.PullSlot("g", all), Holds({0, 0, 0}));
}

TEST_P(VariableTest, EachComparisonKeepsItsRows) {
  Start();
  const Variable v = Declare({"v", Type::kInt8, {0}, Kind::kHashed64});
  const std::map<std::string, std::vector<double>> kept = {
      {"i==seen", {1, 0, 1}},   {"i!=seen", {0, 1, 0}}, {"i<seen", {1, 1, 0}},
      {"i <= seen", {1, 0, 0}}, {"i>seen", {0, 1, 1}},  {"i>=seen", {0, 0, 1}},
      {"d>seen", {0, 0, 1}}};
  for (const auto& [pattern, expected] : kept) {
    ASSERT_OK(v.Assign({1, 2, 3}, Tensor::From(Type::kInt8, {3}, {1, 1, 1})));
    for (const int key : {1, 2, 3}) ASSERT_OK(v.Mark({key}, "seen", key));
    ASSERT_OK(v.Filter(pattern, 2, 2.5));
    EXPECT_THAT(v.Pull({1, 2, 3}), Holds(expected)) << pattern;
  }
}

TEST_P(VariableTest, BadInputGivesBothValuesAndChangesNothing) {
  Client& client = Start();
  const Variable w = Declare({"weights", Type::kFloat32, {4000, 2}});
  const Variable h = Declare({"hashed", Type::kFloat32, {0, 2}, Kind::kHashed64});
  ASSERT_OK(h.Create({1}));
  ASSERT_OK(h.Mark({1}, "seen", 0));
  Gradients gradients;
  gradients.Add("hashed", {1}, Floats({1, 2}, {0, 0}));
  ASSERT_OK(client.Report(gradients, {}, 0));
  const Tensor rows = Floats({2, 2}, {1, 1, 1, 1});

  EXPECT_THAT(client.Find("wieghts"),
              FailsWith("no variable \"wieghts\"; did you mean \"weights\""));
  EXPECT_THAT(w.Assign({0, 4000}, rows),
              FailsWith("has 4,000 rows, counted from 0, and so no row 4000"));
  EXPECT_THAT(w.Pull({-1}), FailsWith("no row -1"));
  EXPECT_THAT(w.Add(rows), FailsWith("is float32 [2, 2], but must be float32 [4000, 2]"));
  EXPECT_THAT(w.Assign({0, 1}, Ints({2, 2}, {1, 1, 1, 1})),
              FailsWith("is int32 [2, 2], but must be float32 [2, 2]"));
  EXPECT_THAT(w.Assign({0, 1}, Floats({2, 2}, {1})), FailsWith("the shape [2, 2] has 1 values"));
  EXPECT_THAT(h.Assign({2, Id(1, 1)}, rows),
              FailsWith("hashed (64-bit) float32 [0, 2], and cannot take the 128-bit key (1, 1)"));
  EXPECT_THAT(h.Pull(), FailsWith("needs keys"));
  EXPECT_THAT(w.Filter("i>seen", 1), FailsWith("is indexed float32 [4000, 2], and must be hashed"));
  for (const char* pattern : {"", "x>seen", "i=seen", "i>", ">seen"})
    EXPECT_THAT(h.Filter(pattern, 1), FailsWith("but must be i or d"));
  EXPECT_THAT(h.Filter("i>sen", 1), FailsWith("no slot \"sen\"; did you mean \"seen\""));
  EXPECT_THAT(h.Filter("i>accumulator", 1),
              FailsWith("has 2 values for each row, and a filter needs 1"));
  EXPECT_THAT(h.Mark({1}, "accumulator", 1), FailsWith("a slot of an optimizer"));
  EXPECT_THAT(
      client.Register({"weights", Type::kFloat64, {4000, 2}}),
      FailsWith(
          "is indexed float32 [4000, 2], and cannot be declared as indexed float64 [4000, 2]"));
  EXPECT_THAT(client.Register({"empty", Type::kFloat32, {3, 0}}),
              FailsWith("has the shape [3, 0]"));
  EXPECT_THAT(client.Register({"../up"}), FailsWith("a variable's name must be"));
  EXPECT_THAT(Declare({"vast", Type::kFloat32, {1 << 30}}).Pull(),
              FailsWith("can carry 512 MiB, but this has 4096"));

  EXPECT_THAT(w.Pull(), Holds(std::vector(8000, 0.0)));
  EXPECT_EQ(ValueOf(h.CountKeys()), 1);
}

}  // namespace
}  // namespace shoal
