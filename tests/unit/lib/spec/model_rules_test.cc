#include "lib/base/proto_json.h"
#include "lib/spec/spec.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

TEST(ModelRulesTest, ASettingThatCouldNotWorkIsRefusedByItsPath) {
  const std::string custom = "model.type=custom";
  const std::string command = "worker.command=[x]";
  const std::string torch = "model={type: torch, torch: {entrypoint: 'm.py:build'}}";
  const std::string sequence = "data.features[1]={type: sequence, columns: [id], maxLength: 3}";
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"training.optimizer={type: adamw}"},
       "optimizer.type: unknown value \"adamw\"; did you mean \"adam\""},
      {{"training.optimizer={type: adam, momentum: 0.9}"},
       "optimizer.momentum: adam has no such setting"},
      {{"training.optimizer.overrides.wide={beta1: 0.5}"},
       "overrides.wide.beta1: adagrad has no such setting"},
      {{"training.optimizer.overrides.wide.overrides={}"}, "wide.overrides: a part has no parts"},
      {{"training.optimizer.schedule={type: cosine}"},
       "schedule.decaySteps: is required for cosine"},
      {{"training.optimizer.schedule={type: linear, decaySteps: 1, decayRate: 1}"},
       "schedule.decayRate: linear has none"},
      {{"training={mode: sync, scaleByStaleness: true}"}, "scaleByStaleness: nothing is stale"},
      {{"training.sparseReduction=mean"}, "sparseReduction: only sync mode"},
      {{"training={mode: sync, batchesPerCall: 2}"}, "batchesPerCall: in sync mode"},
      {{"training.precision.wire=float16"}, "precision.wire: float16 has too small a range"},
      {{"training.precision.arithmetic=bfloat16"}, "arithmetic: only hidden layers use it"},
      {{"model.type=mlp", "training={mode: sync, precision: {arithmetic: bfloat16}}"},
       "arithmetic: sync mode needs the same bits"},
      {{"training.evalEverySteps=5"}, "evalEverySteps: needs spec.data.eval"},
      {{"training.earlyStopping={}"}, "earlyStopping: needs spec.data.eval"},
      {{"training.earlyStopping={metric: auc}", "data.evalFraction=0.1"},
       "a regression task has no auc"},
      {{"training.warmStart={}"}, "warmStart.from: is required"},
      {{"model.admission={minCount: 2, probability: 0.5}"}, "admission: needs either"},
      {{"model.eviction={}"}, "eviction: needs idleVersions"},
      {{"model.type=mf"}, "mf needs two categorical features"},
      {{"model.crossLayers=1"}, "crossLayers: only dcn"},
      {{"model.classes=[a, b]"}, "classes: only a multiclass task"},
      {{"model={task: multiclass, classes: [a, a]}"}, "\"a\" is listed twice"},
      {{"model.task=binary", "data.label.columns=[a, b]"}, "only a regression can have more"},
      {{"data.label.columns=[label, x]"}, "\"x\" is the label"},
      {{"data=null"}, "spec.data: is required"},
      {{"model.type=torch"}, "model.torch: is required"},
      {{torch, "model.type=fm"}, "model.torch: is for spec.model.type torch"},
      {{torch, "model.torch.entrypoint=m.py"}, "\"m.py\" must name a function"},
      {{torch, "model.torch.entrypoint='m.py:'"}, "must name a function"},
      {{torch, "model.torch.args=[1]"}, "torch.args: expected a map"},
      {{torch, "model.embeddingDim=8"}, "embeddingDim: a torch model takes its settings from"},
      {{torch, "data=null"}, "spec.data: is required"},
      {{sequence}, "features[1].type: a linear model cannot read a sequence"},
      {{torch, sequence, "data.features[1].maxLength=null"}, "maxLength: is required"},
      {{torch, sequence, "data.features[1].combiner=sum"}, "combiner: only categorical"},
      {{"data.features[1].maxLength=3"}, "maxLength: only sequences"},
      {{command}, "worker.command: is for spec.model.type custom"},
      {{custom}, "worker.command: a custom model needs a program"},
      {{custom, command, "modelServers=[{name: a-b, command: [x]}]"},
       "modelServers[0].name: \"a-b\" must be"},
      {{custom, command, "data=null", "training.maxSteps=1"}, "maxSteps: applies to tasks"}};
  for (auto [changes, phrase] : cases) {
    for (std::string& change : changes) change.insert(0, "spec.");
    EXPECT_THAT(ParseJob(TestManifest(), changes), FailsWith(phrase));
  }
}

TEST(ModelRulesTest, ATorchModelsArgumentsAreAPartOfItInAnyOrder) {
  const auto job = [](const std::string& args) {
    return TestJob({"model={type: torch, torch: {entrypoint: 'm:f', args: " + args + "}}"});
  };
  const pb::Job first = job("{b: [1, 2.5], a: {c: x}}");
  EXPECT_EQ(first.spec().model().torch_spec().args().json(), R"({"a":{"c":"x"},"b":[1,2.5]})");
  EXPECT_EQ(ValueOf(ParseJob(ToJsonText(first))).SerializeAsString(), first.SerializeAsString());
  EXPECT_EQ(ModelDifference(first.spec(), job("{a: {c: x}, b: [1, 2.5]}").spec()), std::nullopt);
  EXPECT_EQ(ModelDifference(first.spec(), job("{a: {c: z}, b: [1, 2.5]}").spec()),
            R"(spec.model.torch.args.a.c was "x" and is now "z")");
}

TEST(ModelRulesTest, MaxStepsCanOnlyBeRaised) {
  const auto spec = [](const std::string& steps) {
    return TestJob({"training.maxSteps=" + steps}).spec();
  };
  EXPECT_EQ(ModelDifference(spec("5"), spec("6")), std::nullopt);
  EXPECT_EQ(ModelDifference(spec("5"), spec("null")), std::nullopt);
  EXPECT_THAT(ModelDifference(spec("5"), spec("4")),
              testing::Optional(testing::HasSubstr("was 5 and is now 4")));
  EXPECT_THAT(ModelDifference(spec("null"), spec("4")),
              testing::Optional(testing::HasSubstr("was unset")));
}

}  // namespace
}  // namespace shoal
