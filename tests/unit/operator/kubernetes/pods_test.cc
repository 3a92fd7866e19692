// Pods: how they are built, how they are read, and which ones count.
#include "lib/spec/spec.h"
#include "lib/spec/yaml.h"
#include "operator/kubernetes/job_pods.h"
#include "operator/kubernetes/pod_spec.h"
#include "tests/support/jobs.h"
#include "tests/unit/operator/kubernetes/scripted_api.h"

namespace shoal::kubernetes {
namespace {

using State = Instance::State;
using testing::HasSubstr;

Json Yaml(const std::string& text) { return ValueOf(ParseYaml(text)); }

ShoalJob JobWith(const std::string& spec) {
  Json object = Yaml(TestManifest());
  MergeOver(object, Yaml(R"(
metadata: {namespace: team, uid: job-1}
spec:
  output: /data/out
  volumes: [{name: data, persistentVolumeClaim: {claimName: shared}}]
  volumeMounts: [{name: data, mountPath: /data}])"));
  MergeOver(object["spec"], Yaml(spec));
  return ShoalJob(object);
}

Json WorkerOf(const std::string& spec) {
  return ValueOf(BuildPod(JobWith(spec), Role::kWorker, "worker-0",
                          {.image = "pinned", .master_host = "10.0.0.1"}));
}

TEST(PodSpecTest, ATemplateIsMergedByNameAndCannotDisownThePod) {
  const Json pod = WorkerOf(R"(
env: [{name: A, value: all}, {name: B, value: all}]
worker:
  template:
    metadata: {labels: {shoal.dev/role: master, team: ads}}
    spec:
      containers: [{name: proxy}, {name: shoal, env: [{name: B, value: mine}]}])");
  const Json& containers = At(pod, "spec", "containers");
  ASSERT_EQ(containers.size(), 2);
  EXPECT_EQ(TextAt(FindIn(At(containers[0], "env"), "name", "A"), "value"), "all");
  EXPECT_EQ(TextAt(FindIn(At(containers[0], "env"), "name", "B"), "value"), "mine");
  EXPECT_EQ(TextAt(containers[1], "image"), "pinned");
  EXPECT_EQ(TextAt(pod, "metadata", "labels", "team"), "ads");
  EXPECT_EQ(TextAt(pod, "metadata", "labels", kRoleLabel), "worker");
  EXPECT_EQ(ObjectName::Of(pod), (ObjectName{"team", "test-worker-0"}));
  EXPECT_EQ(OwnerUidOf(pod), "job-1");
}

TEST(PodSpecTest, ALimitTakesThePlaceOfTheDefaultRequestAndSetsTheThreads) {
  const Json container =
      At(WorkerOf("worker: {resources: {limits: {cpu: 4}}}"), "spec", "containers")[0];
  EXPECT_EQ(Dump(At(container, "resources", "requests")), R"({"memory":"256Mi"})");
  EXPECT_THAT(Dump(FindIn(At(container, "env"), "name", "SHOAL_CPUS")), HasSubstr("limits.cpu"));
}

TEST(PodSpecTest, WorkersOnTheNodesNetworkClaimNoPort) {
  const auto ports = [](const char* spec) {
    return At(At(WorkerOf(spec), "spec", "containers")[0], "ports").size();
  };
  EXPECT_EQ(ports("worker: {}"), 1);
  EXPECT_EQ(ports("worker: {template: {spec: {hostNetwork: true}}}"), 0);
}

TEST(PodSpecTest, AWorkerIsToldThatItWasGivenAGpu) {
  const auto told = [](const std::string& limits) {
    const Json pod = WorkerOf("worker: {resources: {limits: " + limits + "}}");
    return TextAt(FindIn(At(At(pod, "spec", "containers")[0], "env"), "name", "SHOAL_GPU"),
                  "value");
  };
  EXPECT_EQ(told("{nvidia.com/gpu: 1}"), "nvidia.com/gpu");
  EXPECT_EQ(told("{cpu: 1, nvidia.com/gpu: '0'}"), "");
}

TEST(PodSpecTest, TolerationsOfALostNodeAreShortUnlessTheUserHasChosen) {
  const Json pod = WorkerOf(
      "worker: {template: {spec: {tolerations: [{key: spot}, {key: "
      "node.kubernetes.io/not-ready}]}}}");
  const Json& all = At(pod, "spec", "tolerations");
  EXPECT_EQ(all.size(), 3);
  EXPECT_EQ(NumberAt(FindIn(all, "key", "node.kubernetes.io/unreachable"), "tolerationSeconds"),
            30);
}

TEST(PodSpecTest, ASilentNodeIsAvoidedInEachOfTheUsersOwnTerms) {
  const ShoalJob job = JobWith(R"(
worker: {template: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {
  nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}, {matchExpressions: [{key: b, operator: Exists}]}]}}}}}})");
  const Json pod = ValueOf(BuildPod(job, Role::kWorker, "worker-0", {.avoided_nodes = {"x", "y"}}));
  const Json& terms = At(pod, "spec", "affinity", "nodeAffinity",
                         "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms");
  ASSERT_EQ(terms.size(), 2);
  for (const Json& term : terms) {
    EXPECT_EQ(At(term, "matchExpressions").size(), 1);
    EXPECT_EQ(At(term, "matchFields").size(), 2);
  }
  EXPECT_THAT(Pod::From(pod).avoided_nodes, testing::ElementsAre("x", "y"));
}

TEST(PodSpecTest, TheDeepestMountDecidesWhereTheOutputIs) {
  const auto with_scratch_at = [](const std::string& path) {
    return LocateOutput(JobWith(
        "{volumes: [{name: tmp, emptyDir: {}}], volumeMounts: [{name: tmp, mountPath: " + path +
        "}]}"));
  };
  EXPECT_THAT(with_scratch_at("/data/out/"), FailsWith("emptyDir"));
  EXPECT_THAT(with_scratch_at("/data/outer"), IsOk());
  EXPECT_THAT(with_scratch_at("/"), IsOk());
}

TEST(PodSpecTest, TwoWaysToOneFolderAreOnePlace) {
  const std::string place = ValueOf(LocateOutput(JobWith("{}")));
  EXPECT_EQ(ValueOf(LocateOutput(JobWith(
                "{output: /x/, volumeMounts: [{name: data, mountPath: /x, subPath: out}]}"))),
            place);
  EXPECT_NE(ValueOf(LocateOutput(JobWith("output: /data/other"))), place);
  EXPECT_EQ(ValueOf(LocateOutput(JobWith("{output: 's3://b/x', volumeMounts: null}"))),
            "s3://b/x/");
}

TEST(ShoalJobTest, TheMastersManifestMeansTheSameWithoutItsDefaults) {
  const ShoalJob job =
      JobWith("{backoffLimit: 6, master: {}, training: {epochs: 1, batchSize: 7}}");
  EXPECT_THAT(job.Manifest(), HasSubstr(R"("training":{"batchSize":7})"));
  for (const char* absent : {"backoffLimit", "master", "volumes"})
    EXPECT_THAT(job.Manifest(), Not(HasSubstr(absent)));
  EXPECT_EQ(ModelDifference(ValueOf(ParseJob(job.Manifest())).spec(),
                            TestJob({"training.batchSize=7"}).spec()),
            std::nullopt);
}

TEST(ShoalJobTest, AFieldOfALaterReleaseIsToldFromAMistake) {
  EXPECT_TRUE(IsUnknownField(JobWith("worker: {novelty: 1}").validity()));
  EXPECT_FALSE(IsUnknownField(JobWith("worker: {replicas: -1}").validity()));
}

Json PodObject(const std::string& changes, const std::string& name = "test-worker-0") {
  Json object = Yaml(R"(
metadata: {namespace: team, labels: {shoal.dev/job: test}, ownerReferences: [{uid: job-1, controller: true}]}
spec: {containers: [{name: shoal, resources: {limits: {memory: 1Gi}}}], initContainers: [{name: init}]}
status: {containerStatuses: [{name: shoal, state: {}}]})");
  object["metadata"].update({{"name", name}, {"uid", "uid-of-" + name}});
  object["metadata"]["annotations"][kSettingsAnnotation] =
      JobWith("{}").DigestOfPodSettings("worker");
  MergeOver(object, Yaml(changes));
  return object;
}

std::string EndedWith(const std::string& end) {
  return "status: {containerStatuses: [{name: shoal, state: {terminated: {finishedAt: "
         "'2026-01-01T00:01:00Z', " +
         end + "}}}]}\n";
}

TEST(PodTest, OnlyAProcesssOwnFailureIsACrash) {
  const std::string deleted = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}\n";
  const std::vector<std::pair<std::string, State>> cases = {
      {"{}", State::kPending},
      {"status: {conditions: [{type: PodScheduled, status: 'False'}]}", State::kCrowdedOut},
      {deleted, State::kStopping},
      {EndedWith("exitCode: 0"), State::kExited},
      {EndedWith("exitCode: 137"), State::kExited},
      {EndedWith("exitCode: 1") + deleted, State::kExited},
      {"status: {phase: Failed, reason: Evicted}", State::kExited},
      {EndedWith("exitCode: 255, reason: Unknown"), State::kExited},
      {EndedWith("exitCode: 137, reason: ContainerStatusUnknown"), State::kExited},
      {EndedWith("exitCode: 1"), State::kCrashed},
      {EndedWith("exitCode: 139"), State::kCrashed},
      {EndedWith("exitCode: 137, reason: OOMKilled"), State::kCrashed},
      {EndedWith("exitCode: 137, startedAt: '2026-01-01T00:00:59Z'"), State::kCrashed},
      {"status: {phase: Failed, initContainerStatuses: [{name: init, state: {terminated: "
       "{exitCode: 2}}}]}",
       State::kCrashed},
      {"metadata: {deletionTimestamp: '2026-01-01T00:00:00Z', deletionGracePeriodSeconds: 0}",
       State::kBystander},
  };
  for (const auto& [changes, state] : cases)
    EXPECT_EQ(Pod::From(PodObject(changes)).instance.state, state) << changes;

  Json preempted = PodObject(EndedWith("exitCode: 1"));
  preempted["status"]["conditions"] =
      Yaml("[{type: DisruptionTarget, status: 'True', reason: PreemptionByScheduler}]");
  EXPECT_EQ(Pod::From(preempted).instance.state, State::kExited);
}

TEST(PodTest, APsThatIsEvictedForItsOwnMemoryHasCrashed) {
  const auto state = [](const std::string& role, const std::string& more) {
    return Pod::From(PodObject("metadata: {labels: {shoal.dev/role: " + role +
                               "}}\nstatus: {phase: Failed, reason: Evicted, message: 'The node "
                               "was low on resource: memory." +
                               more + "'}"))
        .instance.state;
  };
  const std::string over = " Container shoal was using 9Gi, request is 512Mi";
  EXPECT_EQ(state("ps", over), State::kCrashed);
  EXPECT_EQ(state("ps", ""), State::kExited);
  EXPECT_EQ(state("worker", over), State::kExited);
}

class JobPodsTest : public testing::Test {
 protected:
  std::vector<State> States(const std::vector<Json>& cached, int second) {
    std::vector<Pod> read;
    std::ranges::transform(cached, std::back_inserter(read), Pod::From);
    pods.Observe(read, crashes, absl::FromUnixSeconds(second));
    std::vector<State> states;
    std::ranges::transform(pods.List(), std::back_inserter(states), &Instance::state);
    return states;
  }

  ScriptedApi script;
  Events events;
  ShoalJob job = JobWith("{}");
  JobPods pods{script.api(), events, job};
  Reconciler::Crashes crashes;
};

TEST_F(JobPodsTest, ANewPodCountsUntilItIsKnownToBeGone) {
  script.Answer(201, PodObject("{}"));
  ASSERT_THAT(pods.Start(PodObject("{}"), absl::UnixEpoch()), IsOk());
  EXPECT_THAT(States({}, 1), testing::ElementsAre(State::kPending));
  EXPECT_THAT(States({}, 10), testing::ElementsAre(State::kPending));  // No answer.
  script.Answer(404, {});
  EXPECT_THAT(States({}, 20), testing::IsEmpty());
}

TEST_F(JobPodsTest, ACreateWithNoAnswerMayHaveHappened) {
  ASSERT_THAT(pods.Start(PodObject("{}"), absl::UnixEpoch()), FailsWith("no answer"));
  script.Answer(200, PodObject("{}"));
  EXPECT_THAT(States({}, 1), testing::ElementsAre(State::kPending));
}

TEST_F(JobPodsTest, AnEditOfItsSettingsEndsAPodOnlyIfItHasNotStarted) {
  const std::vector<Json> cached = {
      PodObject("{}"),
      PodObject("status: {containerStatuses: [{name: shoal, state: {running: {}}}]}",
                "test-worker-1")};
  job = JobWith("{worker: {replicas: 9}, ps: {image: other}}");
  EXPECT_THAT(States(cached, 0), testing::ElementsAre(State::kPending, State::kRunning));
  job = JobWith("image: other");
  EXPECT_THAT(States(cached, 0), testing::ElementsAre(State::kExited, State::kRunning));
}

TEST_F(JobPodsTest, ACrashCountsOnceAndAnothersPodNever) {
  const std::vector<Json> cached = {
      PodObject(EndedWith("exitCode: 1")),
      PodObject("metadata: {ownerReferences: [{uid: job-0, controller: true}]}", "test-worker-1")};
  EXPECT_THAT(States(cached, 0), testing::ElementsAre(State::kCrashed, State::kBystander));
  EXPECT_TRUE(pods.AnyPredecessorAlive());
  crashes.Add()->set_uid("uid-of-test-worker-0");
  EXPECT_THAT(States(cached, 0), testing::ElementsAre(State::kBystander, State::kBystander));
}

}  // namespace
}  // namespace shoal::kubernetes
