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

TEST(ModelRulesTest, FieldsForRecommendersThatAreMixedWronglyAreRefusedByTheirPaths) {
  const std::string no_label = "data.label=null";
  const std::string evaluated = "data.evalFraction=0.1";
  const std::string heads = "model={heads: [{name: a, label: p}, {name: b, label: q}]}";
  const std::string towers = "model={type: twoTower, candidate: [id]}";
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{heads}, "spec.data.label: each of spec.model.heads has its own"},
      {{no_label, heads, "model.task=regression"}, "spec.model.task: each of"},
      {{no_label, heads, "model.heads[1].name=a"}, "heads[1].name: \"a\" is listed twice"},
      {{no_label, heads, "model.heads[1].name=a b"}, "heads[1].name: \"a b\" must be"},
      {{no_label, heads, "model.heads[0].given=b"}, "heads[0].given: \"b\" must name a binary"},
      {{no_label, heads, "model.heads[1].given=b"}, "heads[1].given: \"b\" must name a binary"},
      {{no_label, heads, "model.heads[0].task=regression", "model.heads[1].given=a"},
       "heads[1].given"},
      {{no_label, heads, "model.heads[0].task=retrieval"}, "heads[0].task: must be binary"},
      {{no_label, heads, "model.heads[0].classes=[u, v]"}, "heads[0].classes: only a multiclass"},
      {{no_label, heads, "model.heads[0].label=x"}, "\"x\" is the label"},
      {{towers}, "spec.data.label: a retrieval job's records are pairs"},
      {{no_label, towers, "model.heads=[{name: a, label: p}]"}, "spec.model.heads: a retrieval"},
      {{no_label, towers, "model.task=regression"}, "spec.model.task: must be retrieval"},
      {{no_label, "model={type: dlrm, task: retrieval}"}, "spec.model.task: retrieval needs"},
      {{no_label, "model={type: twoTower}"}, "spec.model.candidate: is required"},
      {{no_label, towers, "model.candidate=[x]"}, "candidate[0]: \"x\" must be a categorical"},
      {{no_label, towers, "model.candidate=[ids]"}, "did you mean \"id\""},
      {{no_label, towers, "model.query=[x, id]"}, "spec.model.query: \"id\" is in"},
      {{no_label, towers, "model.candidate=[id, x]"}, "spec.model.query: every feature"},
      {{no_label, towers, "data.features[0]={type: cross, columns: [x, id]}"},
       "features[0].columns: crosses"},
      {{no_label, towers, evaluated, "evaluation.groupBy=x"}, "spec.evaluation.groupBy: a group's"},
      {{no_label, towers, "data.negativeSampling=0.5"}, "negativeSampling: only a binary"},
      {{no_label, "model={heads: [{name: a_b, label: p}, {name: a, label: q, task: multiclass}]}"},
       "heads[0].name: \"a_b\" could be taken for a class"},
      {{"model.query=[x]"}, "spec.model.query: is for retrieval"},
      {{"model.type=din"}, "spec.model.type: din needs a feature of the type sequence"},
      {{"model.type=din", "data.features[0]={type: sequence, columns: [x], maxLength: 2}"},
       "spec.model.candidate: din needs an id"},
      {{"model.dropout=0.1"}, "spec.model.dropout: this model has no hidden layers"},
      {{"model={type: fm, layerNorm: true}"}, "spec.model.layerNorm: this model has no hidden"},
      {{"model={type: dcn, crossRank: 4}"}, "spec.model.crossRank: only dcnV2"},
      {{"model={type: dlrm, experts: 4}"}, "spec.model.experts: only mmoe"},
      {{"model={tables: [{name: di}]}"}, "tables[0].name: no feature has the table \"di\""},
      {{"model={tables: [{name: id, frozen: true}]}"}, "tables[0].frozen: without"},
      {{"evaluation.groupBy=id"}, "spec.evaluation: needs spec.data.eval"},
      {{evaluated, "evaluation.k=[5]"}, "spec.evaluation.k: only groupBy and retrieval"},
      {{evaluated, "data.holdout={column: id, fraction: 0.1}"}, "spec.data.holdout: cannot go"},
      {{"data.holdout={column: id}"}, "spec.data.holdout: needs either"},
      {{"training.reduceOnPlateau={}"}, "reduceOnPlateau: needs spec.data.eval"},
      {{evaluated, "model={}", "training.earlyStopping.metric=gauc"}, "has no gauc with this"},
      {{evaluated, "training.reduceOnPlateau.head=a"},
       "reduceOnPlateau.head: spec.model.heads has no"},
  };
  for (auto [changes, complaint] : cases) {
    for (std::string& change : changes) change.insert(0, "spec.");
    EXPECT_THAT(std::string(ParseJob(TestManifest(), changes).status().message()),
                testing::HasSubstr(complaint));
  }
}

TEST(ModelRulesTest, AMetricAtKReadsBackFromAStatus) {
  pb::JobStatus status;
  pb::Evaluation& evaluation = *status.add_evaluations();
  evaluation.mutable_metrics()->set_auc(0.75);
  (*evaluation.mutable_metrics()->mutable_at_k())["ndcgAt7"] = 0.5;
  (*evaluation.mutable_heads())["buy"] = evaluation.metrics();
  const std::string text = ToJsonText(status);
  EXPECT_THAT(text, testing::HasSubstr(R"("heads":{"buy":{"auc":0.75,"ndcgAt7":0.5}})"));
  pb::JobStatus read;
  ASSERT_THAT(FromOwnJsonText(text, read), IsOk());
  EXPECT_EQ(ToJsonText(read), text);
}

}  // namespace
}  // namespace shoal
