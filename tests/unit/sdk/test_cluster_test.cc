#include <filesystem>

#include "lib/io/file_system.h"
#include "tests/support/paths.h"
#include "tests/unit/sdk/job_fixture.h"

namespace shoal {
namespace {

TEST(TestClusterTest, AProgramMeetsEveryFaultInOneProcess) {
  const auto cluster = ValueOf(TestCluster::Start({.ps = 2, .spec = "ps: {partitions: 4}"}));
  Client client = ValueOf(cluster->Connect());
  const Variable v = ValueOf(client.Declare({"v"}));
  const auto add = [&] { return v.Add(Floats({}, {1})); };
  ASSERT_OK(add());
  ASSERT_OK(client.Save());
  for (const bool master : {false, true}) {
    ASSERT_OK(add());
    master ? cluster->KillMaster() : cluster->KillPs(1);
    EXPECT_TRUE(IsRestored(add()));
    ASSERT_OK(client.Reconnect());
    EXPECT_THAT(v.Pull(), Holds({master ? 2.0 : 1.0}));
  }
  cluster->AddPs();
  ASSERT_OK(add());
  EXPECT_THAT(ValueOf(cluster->Finish()), testing::HasSubstr("Succeeded"));
  EXPECT_TRUE(absl::IsCancelled(add()));
  ASSERT_OK(ConvertToText(cluster->output(), {"v"}, cluster->output(), {.checkpoint = ""}));
  EXPECT_EQ(TextOf(cluster->output() + "/v"), "3\n");
}

TEST(TestClusterTest, TheOutputIsCompleteOnceTheJobHasFinished) {
  const auto cluster = ValueOf(TestCluster::Start({}));
  Client client = ValueOf(cluster->Connect());
  ASSERT_OK(client.Declare({"v"}).status());
  ASSERT_OK(cluster->Finish());
  EXPECT_THAT(TextOf(cluster->output() + "/status.json"), testing::HasSubstr("Succeeded"));
  EXPECT_TRUE(std::filesystem::exists(cluster->output() + "/report.html"));
}

TEST(TestClusterTest, ABadSpecIsRefusedByItsPath) {
  EXPECT_THAT(TestCluster::Start({.spec = "training: {mod: sync}"}),
              FailsWith("spec.training.mod: unknown field"));
}

// The fixture's program declared `w` and `h`, created three keys and marked two, and saved "first".
// Then it reported the gradient {1, 2} for a step and a half, erased the unmarked key, and saved.
TEST(TestClusterTest, AProgramsOutputInFormatVersion2OpensWhole) {
  const std::string output = absl::StrFormat("%s/format-2-%d", testing::TempDir(), getpid());
  std::filesystem::copy(std::string(kFixturesFolder) + "/format-2/program", output,
                        std::filesystem::copy_options::recursive);
  const auto cluster = ValueOf(TestCluster::Start({.spec = absl::StrFormat(R"(
output: %s
ps: {partitions: 2}
training: {mode: sync, batchesPerStep: 2})",
                                                                           output)}));
  Client client = ValueOf(cluster->Connect());
  const Variable w = ValueOf(client.Find("w"));
  const Variable h = ValueOf(client.Find("h"));
  const Ids keys = {Id(1, 1), Id(2, 2), Id(3, 3)};
  EXPECT_EQ(w.spec().type, Type::kFloat16);
  EXPECT_THAT(w.Pull(), Holds({0.5, 0.5}));
  EXPECT_THAT(w.PullSlot("accumulator"), Holds({1, 4}));
  EXPECT_EQ(ValueOf(h.CountKeys()), 2);
  EXPECT_THAT(h.Pull(keys), Holds({7, 7, 7}));
  EXPECT_THAT(h.PullSlot("seen", keys), Holds({5, 0, 5}));

  Gradients second_half;
  second_half.Add("w", Tensor::From(Type::kFloat16, {2}, {1, 2}));
  ASSERT_OK(client.Report(second_half, {"adagrad", 0.5, 0}, 1));
  EXPECT_THAT(w.PullSlot("accumulator"), Holds({2, 8}));

  ASSERT_OK(client.Restore("first"));
  EXPECT_THAT(w.Pull(), Holds({1, 1}));
  EXPECT_EQ(ValueOf(h.CountKeys()), 3);
  ASSERT_OK(cluster->Finish());
  std::filesystem::remove_all(output);
}

// Ten records, in batches of two, for the linear model posing as a custom one.
class TasksTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(LocalFileSystem().Replace(
        data, "y,id\n1,a\n1,b\n1,c\n1,d\n1,e\n1,f\n1,g\n1,h\n1,i\n1,j\n"));
    cluster = ValueOf(TestCluster::Start({.spec = absl::StrFormat(R"(
data: {train: [%s], label: {columns: ["y"]}, features: [{type: categorical, columns: [id]}]}
model: {task: regression, bias: false}
training: {batchSize: 2, optimizer: {type: sgd, learningRate: 0.25}})",
                                                                  data)}));
  }
  void TearDown() override { ASSERT_OK(LocalFileSystem().Remove(data)); }

  absl::Status Train(const ModelFactory& make_model, const Hooks& hooks = {}) {
    auto worker = InBackground([&] { return WorkOnTasks(cluster->Worker(0), make_model, hooks); });
    absl::Status finished = cluster->Finish().status();
    EXPECT_THAT(worker.get(), IsOk());
    return finished;
  }

  static ModelFactory Posing(const std::string& type) {
    return [type](ModelSettings settings) {
      settings.type = type;
      return MakeBuiltInModel(settings);
    };
  }

  const std::string data = absl::StrFormat("%sshoal-%d.csv", testing::TempDir(), Unguessable());
  std::unique_ptr<TestCluster> cluster;
};

TEST_F(TasksTest, AModelOfOnesOwnTrainsOnTasksAndItsHooksSeeEachBatch) {
  struct Restorer final : Hook {
    absl::Status OnConnect(Client& client) override {
      EXPECT_THAT(client.Restore(), FailsWith("its tasks would count twice"));
      return absl::OkStatus();
    }
  };
  std::vector<std::string> lines;
  const auto print = [&](const std::string& line) { lines.push_back(line); };
  ASSERT_OK(Train(Posing("linear"),
                  {std::make_shared<Restorer>(), LoggerHook({"epoch", "version", "records", "loss"},
                                                            "{0} {1} {2} {3}", 2, print)}));
  EXPECT_THAT(lines, testing::ElementsAre("1 1 2 0.5", "1 3 2 0.5"));
  EXPECT_THAT(PredictFiles(cluster->output(), Posing("linear"), {data}),
              Holds(std::vector(10, 0.25)));
  EXPECT_THAT(PredictFiles(cluster->output(), Posing("fm"), {data}),
              FailsWith("declares ids/embeddings [16], ids/weights [1], but the job's output holds "
                        "ids/weights [1]"));
}

TEST_F(TasksTest, AnErrorOfTheModelFailsTheJobWithItsMessage) {
  EXPECT_THAT(Train(Posing("nothing")),
              FailsWith("ModelError: there is no built-in model \"nothing\""));
}

}  // namespace
}  // namespace shoal
