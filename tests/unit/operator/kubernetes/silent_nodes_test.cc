#include "operator/kubernetes/silent_nodes.h"

#include "tests/support/matchers.h"

namespace shoal::kubernetes {
namespace {

class SilentNodesTest : public testing::Test {
 protected:
  Pod& Add(const std::string& name, const std::string& node, Instance::State state) {
    return pods[name] = {.node = node,
                         .instance = {.state = state, .uid = name},
                         .is_taken_up = state == Instance::State::kRunning};
  }

  Pod& AddUnschedulable(const std::string& avoided) {
    Pod& pod = Add("homeless", "", Instance::State::kCrowdedOut);
    pod.reason = "Unschedulable";
    pod.avoided_nodes = {avoided};
    return pod;
  }

  void Wait(double seconds) { nodes.Observe(pods, now += absl::Seconds(seconds)); }

  Events events;
  SilentNodes nodes{events, /*heartbeat=*/absl::Seconds(1)};
  std::map<std::string, Pod> pods;
  absl::Time now;
};

TEST_F(SilentNodesTest, ANodeIsAvoidedUntilKubernetesHasNoticedToo) {
  const Pod& pod = Add("a", "n", Instance::State::kRunning);
  Wait(0);
  nodes.OnSilence(pod, now);
  Wait(60);
  EXPECT_TRUE(nodes.Contains("n"));
  Wait(60);
  EXPECT_FALSE(nodes.Contains("n"));
}

TEST_F(SilentNodesTest, ANeighbourThatOutlivesAFrozenProcessClearsTheirNode) {
  const Pod& frozen = Add("a", "n", Instance::State::kRunning);
  const Pod& neighbour = Add("b", "n", Instance::State::kRunning);
  Wait(0);
  nodes.OnSilence(frozen, now);
  nodes.OnHeardFrom(neighbour, now + absl::Seconds(1));  // Its lease may have yet to run out.
  EXPECT_TRUE(nodes.Contains("n"));
  nodes.OnHeardFrom(neighbour, now + absl::Seconds(2));
  EXPECT_FALSE(nodes.Contains("n"));
}

TEST_F(SilentNodesTest, APodThatNoKubeletTakesUpIsStrandedUnlessThatIsOnlyBusy) {
  const Pod& pod = Add("a", "n", Instance::State::kPending);
  Pod& other = Add("b", "n", Instance::State::kPending);
  Wait(0);
  other.is_taken_up = true;
  Wait(6);
  Wait(6);
  EXPECT_FALSE(nodes.IsStranded(pod));
  Wait(6);
  EXPECT_TRUE(nodes.IsStranded(pod));
  EXPECT_TRUE(nodes.Contains("n"));
}

TEST_F(SilentNodesTest, TheOnlyNodeIsTriedAgainAtOnceIfItIsOnlySuspected) {
  const Pod& frozen = Add("a", "n", Instance::State::kRunning);
  Wait(0);
  nodes.OnSilence(frozen, now);
  const Pod& homeless = AddUnschedulable("n");
  Wait(0.1);
  EXPECT_TRUE(nodes.IsNeedlesslyKeptOff(homeless));
}

TEST_F(SilentNodesTest, TheOnlyNodeIsTriedAgainLaterIfItsKubeletIsSilent) {
  Add("a", "n", Instance::State::kPending);
  Wait(0);
  Wait(9);
  pods.clear();
  const Pod& homeless = AddUnschedulable("n");
  Wait(1);
  EXPECT_FALSE(nodes.IsNeedlesslyKeptOff(homeless));
  Wait(20);
  EXPECT_TRUE(nodes.IsNeedlesslyKeptOff(homeless));
}

}  // namespace
}  // namespace shoal::kubernetes
