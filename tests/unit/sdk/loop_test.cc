#include "absl/strings/str_join.h"
#include "tests/unit/sdk/job_fixture.h"

namespace shoal {
namespace {

using LoopTest = JobTest;
ON_ONE_AND_THREE_PS(LoopTest);

using testing::ElementsAre;

class Witness final : public Hook {
 public:
  Witness(std::string name, int priority, std::vector<std::string>& seen)
      : name_(std::move(name)), priority_(priority), seen_(seen) {}

  int priority() const override { return priority_; }
  absl::Status OnConnect(Client& /*client*/) override { return Note("connects"); }
  absl::StatusOr<Names> BeforeStep(Client& /*client*/) override { return Names{name_}; }
  absl::Status AfterStep(Client& /*client*/, const Values& fetched) override {
    return Note(absl::StrFormat("gets %d: %s", fetched.size(), fetched.at(name_).ToString()));
  }
  absl::Status End(Client& /*client*/) override { return Note("ends"); }

 private:
  absl::Status Note(const std::string& what) {
    seen_.push_back(name_ + " " + what);
    return absl::OkStatus();
  }

  std::string name_;
  int priority_;
  std::vector<std::string>& seen_;
};

// Each step is a version.
Loop::Compute Stepping(Client& client) {
  return [&client](const Names& /*wanted*/, const Values& /*fed*/) -> absl::StatusOr<Values> {
    SHOAL_ASSIGN_OR_RETURN(const Client::Verdict verdict, client.Report({}, {}, 0));
    return Values{{"loss", Tensor::Scalar(0.5)},
                  {"version", Tensor::Scalar(static_cast<double>(verdict.version))}};
  };
}

TEST_P(LoopTest, HooksRunByPriorityAndShareOneComputation) {
  Client& client = Start(2);
  Client other = Connect(1);
  ASSERT_OK(client.Save());
  std::vector<std::string> seen;
  const auto compute = [&](const Names& wanted, const Values& fed) -> absl::StatusOr<Values> {
    SHOAL_RETURN_IF_ERROR(client.Refresh());
    if (fed.empty()) return EndOfData();
    seen.push_back("computing " + absl::StrJoin(wanted, " "));
    return Values{{"a", Tensor::Scalar(1)}, {"b", Tensor::Scalar(2)}, {"target", fed.at("x")}};
  };
  Loop loop(
      client, compute,
      {std::make_shared<Witness>("b", 2000, seen), std::make_shared<Witness>("a", 1999, seen)});
  const Values fed = {{"x", Tensor::Scalar(3)}};
  EXPECT_EQ(ValueOf(loop.Step({"target"}, fed)), (Values{{"target", Tensor::Scalar(3)}}));
  EXPECT_THAT(std::exchange(seen, {}),
              ElementsAre("a connects", "b connects", "computing a b target", "a gets 1: 1",
                          "b gets 1: 2"));

  ASSERT_OK(other.Restore());
  EXPECT_EQ(ValueOf(loop.Step({}, fed)), std::nullopt);
  EXPECT_FALSE(loop.should_stop());
  EXPECT_EQ(ValueOf(loop.Step()), std::nullopt);
  EXPECT_TRUE(loop.should_stop());
  EXPECT_THAT(seen, ElementsAre("a connects", "b connects", "a ends", "b ends"));
}

TEST_P(LoopTest, ALoggerPrintsEveryTenthStep) {
  Client& client = Start();
  std::vector<std::string> lines;
  ASSERT_OK(Loop(client, Stepping(client),
                 {LoggerHook({"version", "loss"}, "loss {1} at {0}", 10,
                             [&](const std::string& line) { lines.push_back(line); })})
                .Run(25));
  EXPECT_THAT(lines, ElementsAre("loss 0.5 at 10", "loss 0.5 at 20"));
  EXPECT_THAT(Loop(client, Stepping(client), {LoggerHook({"lost"}, "", 1)}).Step(),
              FailsWith("no value \"lost\"; did you mean \"loss\""));
}

TEST_P(LoopTest, WorkerZeroSavesAtItsIntervalAndAtTheEnd) {
  Client& client = Start();
  ASSERT_OK(Loop(client, Stepping(client), {CheckpointHook({.versions = 10})}).Run(25));
  EXPECT_THAT(client.Restore("other"),
              FailsWith("the choices are \"version-10\", \"version-20\", \"version-25\""));
  ASSERT_OK(Loop(client, Stepping(client),
                 {RestoreHook("version-10"), CheckpointHook({.time = std::chrono::seconds(0)})})
                .Run(2));
  EXPECT_THAT(client.Restore("other"), FailsWith("\"version-25\", \"version-11\", \"version-12\""));
  EXPECT_THAT(
      Loop(client, Stepping(client), {CheckpointHook({10, std::chrono::seconds(5)})}).Step(),
      FailsWith("10 versions and 5 seconds"));
}

TEST_P(LoopTest, TheOthersWaitUntilWorkerZeroHasRestoredAndInitialized) {
  Client& client = Start(2);
  Client other = Connect(1);
  ASSERT_OK(client.Save());
  const auto run = [](Client& worker, double first_value) {
    const Variable v = ValueOf(worker.Register(
        {.name = "v", .initializer = Initializer::Given(Floats({}, {first_value}))}));
    const auto pull = [&](const Names& /*wanted*/, const Values& /*fed*/) {
      return Values{{"v", ValueOf(v.Pull())}};
    };
    return ValueOf(Loop(worker, pull, {AwaitInitializedHook(), InitializeHook(), RestoreHook()})
                       .Step({"v"}))
        .value()
        .at("v");
  };
  auto second = InBackground([&] { return run(other, 2); });
  EXPECT_TRUE(Waits(second));
  EXPECT_THAT(run(client, 1), Holds({1}));
  EXPECT_THAT(second.get(), Holds({1}));
}

TEST_P(LoopTest, AReplacementOfWorkerZeroRestoresNothing) {
  Client& client = Start(2);
  Client other = Connect(1);
  ASSERT_OK(client.Save());
  const auto run = [](Client& worker) {
    return Loop(worker, Stepping(worker), {RestoreHook()}).Run(5);
  };
  auto second = InBackground([&] { return run(other); });
  ASSERT_OK(run(client));
  ASSERT_OK(second.get());
  ASSERT_OK(other.Close());
  Client replacement = Connect(0);
  ASSERT_OK(run(replacement));
  EXPECT_EQ(replacement.version(), 15);
}

TEST_P(LoopTest, WorkerZeroStopsOnceEnoughOthersHaveFinished) {
  Client& client = Start(3);
  auto endless =
      InBackground([&] { return Loop(client, Stepping(client), {FinishRateHook(50)}).Run(); });
  for (const int index : {1, 2}) {
    EXPECT_TRUE(Waits(endless));
    Client other = Connect(index);
    ASSERT_OK(Loop(other, Stepping(other), {FinishRateHook(50)}).Run(3));
  }
  ASSERT_OK(endless.get());
  EXPECT_EQ(client.finished_workers(), 3);
}

TEST_P(LoopTest, AReaderGoesBackWithTheModel) {
  struct Counter final : Reader {
    SavedPosition::Position position() const override { return {"", next}; }
    absl::Status Seek(const std::optional<SavedPosition::Position>& to) override {
      next = to ? to->offset : 0;
      return absl::OkStatus();
    }
    int64_t next = -1;
  } reader;
  Client& client = Start();
  std::vector<int64_t> read;
  const auto step = [&](const Names& /*wanted*/, const Values& /*fed*/) -> absl::StatusOr<Values> {
    if (reader.next == 7) return EndOfData();
    read.push_back(reader.next++);
    if (read.size() == 5) SHOAL_RETURN_IF_ERROR(client.Save());
    if (read.size() == 6) Replace("ps-0");
    return Values();
  };
  ASSERT_OK(Loop(client, step, {ReaderHook("numbers", reader, 3)}).Run());
  EXPECT_THAT(read, ElementsAre(0, 1, 2, 3, 4, 5, 3, 4, 5, 6));
}

}  // namespace
}  // namespace shoal
