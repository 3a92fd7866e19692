#include "lib/spec/spec.h"

#include "absl/strings/str_replace.h"
#include "lib/base/proto_json.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using testing::ElementsAre;

TEST(SpecTest, FillsInTheDocumentedDefaults) {
  const pb::JobSpec spec = TestJob({"model={}", "ps={}", "output=null"}).spec();
  EXPECT_EQ(spec.model().type(), pb::ModelSpec::wideDeep);
  EXPECT_THAT(spec.model().hidden(), ElementsAre(256, 128));
  EXPECT_EQ(spec.training().batch_size(), 512);
  EXPECT_EQ(spec.training().optimizer().learning_rate(), 0.05);
  EXPECT_EQ(spec.output(), "runs/test");
  EXPECT_EQ(PartitionsFor(spec.ps()), 64);
  EXPECT_EQ(PartitionsFor(TestJob({"ps={replicas: 100}"}).spec().ps()), 512);
}

TEST(SpecTest, ReadsBackFromItsOwnJson) {
  const pb::Job job =
      TestJob({"data.columns=[label, x, id, f08..f10]", "training.seed=9007199254740991"});
  EXPECT_THAT(job.spec().data().columns(), ElementsAre("label", "x", "id", "f08", "f09", "f10"));
  EXPECT_EQ(ValueOf(ParseJob(ToJsonText(job))).SerializeAsString(), job.SerializeAsString());
}

TEST(SpecTest, ReadsScalarsAsKubernetesDoes) {
  const auto batch_size = [](const std::string& text) {
    return TestJob({"training.batchSize=" + text}).spec().training().batch_size();
  };
  EXPECT_EQ(batch_size("010"), 8);
  EXPECT_EQ(batch_size("0x10"), 16);
  EXPECT_EQ(batch_size("1_000"), 1000);
  EXPECT_EQ(batch_size("1e3"), 1000);
  EXPECT_FALSE(TestJob({"model.bias=off"}).spec().model().bias());
  EXPECT_EQ(TestJob({"data.label.columns=['y']"}).spec().data().label().columns(0), "y");
  EXPECT_EQ(TestJob({"worker={threads: 2, <<: {threads: 5, replicas: 7}}"})
                .spec()
                .worker()
                .ShortDebugString(),
            "replicas: 7 threads: 2");
}

TEST(SpecTest, AnErrorNamesTheFieldAndTheFix) {
  const std::pair<const char*, const char*> cases[] = {
      {"spec.training.batchsize=1",
       R"(spec.training.batchsize: unknown field; did you mean "batchSize"?)"},
      {"spec.training.batchSize=0", "spec.training.batchSize: must be at least 1, but is 0"},
      {"spec.training.batchSize='8'", R"(expected a whole number, but found the text "8")"},
      {"spec.training.epochs=1.5", "expected a whole number"},
      {"spec.training.maxStaleness=1e10", "must be at most 2147483647"},
      {"spec.training={mode: sync, maxStaleness: 1}", "spec.training.maxStaleness"},
      {"spec.training.optimizer.learningRate=.nan", "expected a number"},
      {"spec.model.type=deepFM", R"(did you mean "deepfm"?)"},
      {"spec.model={hidden: []}", "spec.model.hidden: may not be empty"},
      {"spec.data.label.columns=[y]",
       "spec.data.label.columns[0]: expected text, but found the boolean true; quote it"},
      {"spec.data.label.positive=['a']", "only a binary task"},
      {"spec.data.train=a.csv", "write it as [a, b]"},
      {"spec.data.train=[]", "spec.data.train: is required"},
      {"spec.data.train=[ftp://a/b]", "neither a path nor like s3://"},
      {"spec.output=gs://a/b", "neither a path nor like s3://"},
      {"spec.data.features=[]", "spec.data.features: is required"},
      {"spec.data.format=libsvm", "spec.data.label.columns: libsvm and libffm have no columns"},
      {"spec.data.features[0].transform=bucketize", "needs either boundaries or buckets"},
      {"spec.data.features[0]={type: numeric, columns: [x], transform: bucketize, boundaries: [1, "
       "1]}",
       "above the one before"},
      {"spec.data.features[0].combiner=sum", "only categorical features, crosses and maps"},
      {"spec.data.features[1].type=cross", "needs two or more"},
      {"spec.data.columns=[label, x, idd]",
       R"(spec.data.features[1].columns: "id" is not in spec.data.columns)"},
      {"spec.data.columns=[C9..C1]", "is not a range"},
      {"spec.data.columns=[C1..C2000000000]", "more than 100,000 columns"},
      {"spec.data.features[0].columns=[Label]", "is the label"},
      {"spec.data.features[1].transform=log1p", "only numeric features"},
      {"spec.data.evalFraction=1", "must be below 1"},
      {"spec.data.separator=é", "up to 8 ASCII characters"},
      {"spec.ps.replicas=5", "5 ps cannot share 4 partitions"},
      {"metadata.name=a.b", "metadata.name"},
      {"kind=Job", "kind: must be ShoalJob"},
      {"kind", "expected FIELD=VALUE"},
  };
  for (const auto& [change, complaint] : cases) {
    EXPECT_THAT(ParseJob(TestManifest(), std::vector<std::string>{change}), FailsWith(complaint))
        << change;
  }
}

TEST(SpecTest, RefusesDocumentsThatAreNotOneJob) {
  EXPECT_THAT(ParseJob(""), FailsWith("empty"));
  EXPECT_THAT(ParseJob("a: [1"), FailsWith("not valid YAML"));
  EXPECT_THAT(ParseJob("{}, {}"), FailsWith("line 1, column 3: not valid YAML"));
  EXPECT_THAT(ParseJob("[1]"), FailsWith("expected a map"));
  EXPECT_THAT(ParseJob(TestManifest() + "kind: x\n"),
              FailsWith(R"(line 15: "kind" appears twice)"));
  EXPECT_THAT(ParseJob(TestManifest() + "---\n" + TestManifest()), FailsWith("a second document"));
  EXPECT_THAT(ParseJob("a: &a [*a]"), FailsWith("levels"));
  EXPECT_THAT(ParseJob("---\n" + TestManifest() + "---\n"), IsOk());
}

TEST(SpecTest, ReadsAManifestHoweverItWasSaved) {
  const std::string text = TestManifest() + "# A comment\n";
  std::string utf16 = "\xff\xfe";
  for (const char c : text) utf16 += {c, '\0'};
  for (const std::string& saved :
       {text, utf16, "\xef\xbb\xbf" + TestManifest(), absl::StrReplaceAll(text, {{"\n", "\r"}}),
        absl::StrReplaceAll(text, {{"\n", "\r\n"}})}) {
    EXPECT_EQ(ValueOf(ParseJob(saved)).SerializeAsString(), TestJob().SerializeAsString());
  }
  EXPECT_THAT(ParseJob("# Saved as ANSI\r\n# caf\xe9\r\n" + text),
              FailsWith("line 2: is not valid UTF-8"));
  const auto with = [](const char* from, const char* to) {
    return ParseJob(absl::StrReplaceAll(TestManifest(), {{from, to}}));
  };
  EXPECT_THAT(with("  data:", "\tdata:"), FailsWith("line 6: is indented with a tab"));
  EXPECT_THAT(with("output: out", "output:\u00a0out"), FailsWith("line 13: has a no-break space"));
  EXPECT_THAT(with("[data.csv]", "[\u201cdata.csv\u201d]"),
              FailsWith("line 7: has the curly quote"));
}

TEST(SpecTest, AStoredJobMayOnlyGainTheEncodingThatItWasReadIn) {
  const auto difference = [](const std::string& was, const std::string& is) {
    return ModelDifference(TestJob({"data.encoding=" + was}).spec(),
                           TestJob({"data.encoding=" + is}).spec())
        .value_or("");
  };
  for (const char* added : {"windows-1252", "latin1", "utf-16le", "utf8"})
    EXPECT_EQ(difference("null", added), "") << added;
  EXPECT_EQ(difference("shift_jis", "CP932"), "");
  EXPECT_THAT(difference("null", "windows-1251"), testing::HasSubstr("only windows-1252"));
  EXPECT_EQ(difference("gbk", "null"), R"(spec.data.encoding was "gbk" and is now unset)");
}

TEST(SpecTest, OnlyFieldsThatDecideTheModelDiffer) {
  const auto difference = [](const std::string& change) {
    return ModelDifference(TestJob().spec(), TestJob({change}).spec());
  };
  for (const char* change :
       {"training.epochs=9", "worker.threads=3", "ps.replicas=2", "leaseSeconds=1",
        "checkpoint.keep=5", "output=elsewhere", "training.seed=0"}) {
    EXPECT_EQ(difference(change), std::nullopt) << change;
  }
  EXPECT_EQ(difference("training.seed=1"), "spec.training.seed was 0 and is now 1");
  EXPECT_EQ(difference("data.evalFraction=0.5"), "spec.data.evalFraction was unset and is now 0.5");
  EXPECT_EQ(difference("data.features[1].columns=[id, z]"),
            R"(spec.data.features[1].columns was ["id"] and is now ["id","z"])");
}

}  // namespace
}  // namespace shoal
