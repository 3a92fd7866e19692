#include <filesystem>

#include "sdk/client/connection.h"
#include "tests/unit/sdk/job_fixture.h"

namespace shoal {
namespace {

using RestoreTest = JobTest;
ON_ONE_AND_THREE_PS(RestoreTest);

// Its blocks are in every partition.
constexpr int64_t kEverywhere = 8000;
const Tensor kAllOnes = Ints({kEverywhere}, std::vector(kEverywhere, 1.0));
auto IsAll(double value) { return Holds(std::vector(kEverywhere, value)); }

TEST_P(RestoreTest, ARestoreUndoesWhatCameAfterTheSaveAndTellsTheOthers) {
  Client& client = Start(2);
  Client other = Connect(1);
  const Variable v = Declare({"v", Type::kInt32, {4}});
  ASSERT_OK(client.Restore());  // Nothing has been saved, so nothing happens.
  const Variable theirs = ValueOf(other.Find("v"));
  ASSERT_OK(client.Save("before"));
  ASSERT_OK(v.Add(Ints({4}, {1, 2, 3, 4})));
  const Variable later =
      Declare({"later", Type::kInt32, {}, Kind::kIndexed, Initializer::Given(Ints({}, {5}))});
  ASSERT_OK(later.Add(Ints({}, {1})));
  EXPECT_THAT(v.Pull(), Holds({1, 2, 3, 4}));
  EXPECT_THAT(client.Restore("befor"),
              FailsWith("NOT_FOUND: there is no checkpoint \"befor\"; did you mean \"before\""));
  auto waiting = InBackground([&] { return other.Barrier(); });
  ASSERT_OK(client.Restore());

  EXPECT_THAT(v.Pull(), Holds({0, 0, 0, 0}));
  EXPECT_THAT(later.Pull(), Holds({5}));
  EXPECT_TRUE(IsRestored(waiting.get()));
  EXPECT_TRUE(IsRestored(theirs.Pull().status()));
  EXPECT_TRUE(IsRestored(theirs.Add(Ints({4}, {1, 1, 1, 1}))));
  other.gradients().Add("v", Floats({}, {1}));
  ASSERT_OK(other.Reconnect());
  EXPECT_THAT(other.gradients().entries(), testing::IsEmpty());
  EXPECT_THAT(theirs.Pull(), Holds({0, 0, 0, 0}));
}

TEST_P(RestoreTest, TheNewestFiveSavesKeepTheirKeysSlotsAndVersion) {
  Client& client = Start();
  const Variable h = Declare({"h", Type::kFloat32, {0}, Kind::kHashed64});
  for (int step = 1; step <= 7; ++step) {
    Gradients gradients;
    gradients.Add("h", {0, step}, Floats({2}, {1, 1}));
    ASSERT_OK(client.Report(gradients, {}, step - 1));
    ASSERT_OK(h.Mark({0, step}, "seen", step));
    ASSERT_OK(h.Filter("i>seen", step - 1));
    ASSERT_OK(client.Save());
  }
  EXPECT_THAT(client.Restore("version-2"), FailsWith("no checkpoint"));
  for (const int step : {3, 7, 5}) {
    ASSERT_OK(client.Restore(absl::StrFormat("version-%d", step)));
    EXPECT_EQ(client.version(), step);
    EXPECT_EQ(ValueOf(h.CountKeys()), 3);
    EXPECT_THAT(h.PullSlot("accumulator", Ids{0, step - 2, step - 1}),
                Holds({0.1 + step, 0.1, 1.1}, kGolden));
  }
}

TEST_P(RestoreTest, ASaveThatIsDamagedIsRefusedAndCostsNothing) {
  Client& client = Start();
  const Variable v = Declare({"v", Type::kInt32, {kEverywhere}});
  ASSERT_OK(client.Save("first"));
  for (const auto& file : std::filesystem::directory_iterator(output() + "/checkpoints")) {
    if (file.path().filename().string().starts_with("snapshot-00000"))
      std::filesystem::resize_file(file, 20);
  }
  ASSERT_OK(v.Add(kAllOnes));
  EXPECT_THAT(client.Restore("first"), FailsWith("snapshot-00000"));
  EXPECT_THAT(v.Pull(), IsAll(1));
}

TEST_P(RestoreTest, TheDeathOfAPsTakesEveryPartitionBackAndThatOfTheMasterNone) {
  Client& client = Start();
  const Variable v = Declare({"v", Type::kInt32, {kEverywhere}});
  for (const auto& [victim, left] : {std::pair("ps-0", 1), {"master", 3}}) {
    ASSERT_OK(v.Add(kAllOnes));
    ASSERT_OK(client.Save());
    ASSERT_OK(v.Add(kAllOnes));
    Replace(victim);
    EXPECT_TRUE(IsRestored(client.Close()));
    ASSERT_OK(client.Reconnect());
    EXPECT_THAT(v.Pull(), IsAll(left));
  }
}

TEST_P(RestoreTest, WritesCountOnceWhilePartitionsMove) {
  Client& client =
      Start(1, {"training={mode: sync, batchesPerStep: 2}", "checkpoint.everySeconds=0.05"});
  const Variable v = Declare({"v", Type::kInt32, {kEverywhere}});
  const Variable unsaved = Declare({.name = "unsaved", .shape = {kEverywhere}, .saved = false});
  Gradients gradients;
  gradients.Add("unsaved", Floats({kEverywhere}, std::vector(kEverywhere, -1.0)));
  ASSERT_OK(client.Report(gradients, {"sgd", 1}, 0));
  std::atomic<bool> moved = false;
  auto writes = InBackground([&] {
    int count = 0;
    for (; !moved; ++count) EXPECT_THAT(v.Add(kAllOnes), IsOk());
    return count;
  });
  Drain("ps-0");
  moved = true;
  const int count = writes.get();
  EXPECT_GT(count, 1);
  EXPECT_THAT(v.Pull(), IsAll(count));
  ASSERT_OK(client.Report(gradients, {"sgd", 1}, 0));
  EXPECT_THAT(unsaved.Pull(), IsAll(1));
}

TEST_P(RestoreTest, ACheckpointNeverHoldsAPartOfAWrite) {
  Client& client = Start(2);
  Client saver = Connect(1);
  const Variable v = Declare({"v", Type::kInt32, {kEverywhere}});
  std::atomic<bool> saved = false;
  auto writes = InBackground([&] {
    while (!saved) EXPECT_THAT(v.Add(kAllOnes), IsOk());
  });
  const std::vector<std::string> names = {"a", "b", "c", "d", "e"};
  for (const std::string& name : names) EXPECT_THAT(saver.Save(name), IsOk());
  saved = true;
  writes.get();
  for (const std::string& name : names) {
    ASSERT_OK(client.Restore(name));
    const Tensor values = ValueOf(v.Pull());
    EXPECT_THAT(values, IsAll(values[0]));
  }
}

TEST_P(RestoreTest, AWriteWhoseAnswerIsLostCountsOnceEvenAcrossARestore) {
  Client& client = Start();
  const Variable v = Declare({"v", Type::kInt32, {kEverywhere}});
  Session& session = client.connection().session();
  ASSERT_OK(v.Add(kAllOnes));
  pb::Question again;
  again.mutable_commit()->set_write(session.NextWrite() - 1);
  const int64_t sequence = session.job_state().sequence();
  EXPECT_EQ(ValueOf(session.Ask(again)).sequence(), sequence);
  ASSERT_OK(client.Save());
  Replace("master");
  EXPECT_EQ(ValueOf(session.Ask(again)).sequence(), sequence + 1);  // The new era has one entry.
  ASSERT_OK(client.Reconnect());
  EXPECT_THAT(v.Pull(), IsAll(1));
}

TEST_P(RestoreTest, RetryReconnectsAfterEachRestoreUpToSixAttempts) {
  Client& client = Start(2);
  Client saboteur = Connect(1);
  const Variable v = Declare({"v"});
  ASSERT_OK(client.Save());
  int attempts = 0;
  const auto undone = [&](int times) {
    attempts = 0;
    return Retry(client, [&] {
      if (++attempts <= times) SHOAL_RETURN_IF_ERROR(saboteur.Restore());
      return v.Add(Floats({}, {1}));
    });
  };
  ASSERT_OK(undone(5));
  EXPECT_EQ(attempts, 6);
  EXPECT_THAT(v.Pull(), Holds({1}));
  EXPECT_TRUE(IsRestored(undone(6)));
  EXPECT_EQ(attempts, 6);
  attempts = 0;
  EXPECT_THAT(Retry(client, [&] { return absl::InvalidArgumentError(std::to_string(++attempts)); }),
              FailsWith("ARGUMENT: 1"));
}

TEST_P(RestoreTest, ACheckpointIsConvertedToText) {
  Client& client = Start();
  Declare({"layer/w",
           Type::kInt32,
           {2, 2},
           Kind::kIndexed,
           Initializer::Given(Ints({2, 2}, {1, 2, 3, -4}))});
  Declare({"wide", Type::kFloat32, {0, 2}, Kind::kHashed128, Initializer::Constant(0.1)});
  ASSERT_OK(Declare({"narrow", Type::kFloat16, {0}, Kind::kHashed64})
                .Assign({9, -3}, Tensor::From(Type::kFloat16, {2}, {0.5, 2})));
  Gradients gradients;
  gradients.Add("wide", {Id(1, 2)}, Floats({1, 2}, {0, 2}));
  ASSERT_OK(client.Report(gradients, {"adagrad", 1, 0}, 0));
  ASSERT_OK(client.Save());

  const std::string text = output() + "/text/";
  EXPECT_THAT(ConvertToText(output(), {"narrow", "wid"}, text),
              FailsWith("no variable \"wid\"; did you mean \"wide\""));
  EXPECT_FALSE(std::filesystem::exists(text));
  ASSERT_OK(ConvertToText(output(), {}, text, {.with_slots = true}));
  EXPECT_EQ(TextOf(text + "layer&w"), "1,2,3,-4\n");
  EXPECT_EQ(TextOf(text + "narrow"), "-3,2\n9,0.5\n");
  EXPECT_EQ(TextOf(text + "wide"), "1,2,0.1,-0.9\n");
  EXPECT_EQ(TextOf(text + "wide&accumulator"), "1,2,0,4\n");
}

TEST_P(RestoreTest, EachWorkerSavesAPositionOfItsOwn) {
  Client& client = Start(2);
  Client other = Connect(1);
  SavedPosition own = ValueOf(SavedPosition::Open(client, "clicks"));
  SavedPosition theirs = ValueOf(SavedPosition::Open(other, "clicks"));
  EXPECT_EQ(ValueOf(own.Load()), std::nullopt);
  const SavedPosition::Position position{std::string("a\0b", 3), 17};
  EXPECT_TRUE(ValueOf(own.Save(position)));
  const int64_t sequence = client.connection().session().job_state().sequence();
  EXPECT_FALSE(ValueOf(own.Save(position)));
  ASSERT_OK(client.Refresh());
  EXPECT_EQ(client.connection().session().job_state().sequence(), sequence);
  EXPECT_THAT(own.Save({std::string(131'069, 'x')}),
              FailsWith("has 131069 bytes, and there is room for 131068"));
  EXPECT_EQ(ValueOf(theirs.Load()), std::nullopt);

  ASSERT_OK(client.Save());
  ASSERT_OK(own.Save({std::string(131'068, 'x')}));
  ASSERT_OK(client.Restore());
  EXPECT_EQ(ValueOf(own.Load()), position);
  const Tensor row = ValueOf(ValueOf(client.Find("clicks/state")).Pull({0}));
  EXPECT_EQ(row.bytes(), std::string("\3\0\0\0a\0b", 7) + std::string(131'065, '\0'));
}

TEST_P(RestoreTest, AnAucAddsUpOverWorkersUntilAResetOrARestore) {
  using Values = std::vector<float>;
  Client& client = Start(2);
  Client other = Connect(1);
  StreamingAuc auc = ValueOf(StreamingAuc::Open(client, "auc"));
  const auto auc_of = [&](const Values& labels, const Values& predictions) {
    EXPECT_THAT(auc.Reset(), IsOk());
    EXPECT_THAT(auc.Add(labels, predictions), IsOk());
    return ValueOf(auc.Value());
  };
  const auto is = [](double value) { return testing::Optional(testing::DoubleNear(value, 1e-6)); };
  EXPECT_THAT(
      auc_of({1, 0, 1, 1, 0, 0, 1, 1, 0, 0}, {0.7, 0.2, 0.6, 0.8, 0.1, 0.2, 0.6, 0.9, 0.1, 0.1}),
      is(1));
  EXPECT_THAT(auc_of({0, 0, 1, 1}, {0.5, 0.5, 0.5, 0.5}), is(0.5));
  EXPECT_EQ(auc_of({1, 1}, {0.1, 0.4}), std::nullopt);
  EXPECT_EQ(auc_of({0, 0}, {0.1, 0.4}), std::nullopt);
  ASSERT_OK(ValueOf(StreamingAuc::Open(other, "auc")).Add(Values{1, 1}, Values{0.35, 0.8}));
  EXPECT_THAT(ValueOf(auc.Value()), is(0.75));
  EXPECT_EQ(ValueOf(ValueOf(StreamingAuc::Open(client, "another")).Value()), std::nullopt);
  ASSERT_OK(client.Save());
  ASSERT_OK(client.Restore());
  EXPECT_EQ(ValueOf(auc.Value()), std::nullopt);
}

}  // namespace
}  // namespace shoal
