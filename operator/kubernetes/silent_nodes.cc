#include "operator/kubernetes/silent_nodes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace shoal::kubernetes {
namespace {

constexpr absl::Duration kTimeToTakeUp = absl::Seconds(8);
// This is long enough for a cluster's autoscaler to notice a pod that has no other node.
constexpr absl::Duration kTimeToFindAnother = absl::Seconds(20);
// By then Kubernetes itself keeps pods off the node, for as long as it is away.
constexpr absl::Duration kTimeToTaint = absl::Seconds(90);

bool IsUnschedulable(const Pod& pod) {
  return pod.instance.state == Instance::State::kCrowdedOut && pod.reason == "Unschedulable";
}

// Readiness is left out, since the control plane takes that from a lost node's pods.
std::string KubeletsReportOn(const Pod& pod) {
  return pod.is_taken_up ? absl::StrCat(pod.ip, pod.has_running_containers ? " runs" : " stands")
                         : "";
}

}  // namespace

void SilentNodes::Observe(const std::map<std::string, Pod>& pods, absl::Time now) {
  std::erase_if(silent_, [&](const auto& one) { return now > one.second.since + kTimeToTaint; });
  NoteSignsOfLife(pods, now);
  FindStranded(pods, now);
  for (const auto& [member, pod] : pods) {
    if (IsUnschedulable(pod)) MakeRoomFor(pod, now);
  }
  // A node under suspicion first gets the time in which its other processes could clear it.
  for (auto& [node, silence] : silent_) {
    const bool is_sure =
        silence.is_confirmed || now > silence.since + 2 * heartbeat_ + absl::Milliseconds(500);
    if (!is_sure || std::exchange(silence.is_announced, true)) continue;
    events_.Warn("NodeLost", absl::StrCat("the node ", node, " seems to be lost: ", silence.sign,
                                          ". New pods keep off it"));
  }
}

void SilentNodes::NoteSignsOfLife(const std::map<std::string, Pod>& pods, absl::Time now) {
  std::map<std::string, Sighting> before = std::exchange(sightings_, {});
  for (const auto& [member, pod] : pods) {
    if (pod.node.empty()) continue;
    Sighting& sighting = sightings_[pod.instance.uid] =
        before.try_emplace(pod.instance.uid, Sighting{.since = now}).first->second;
    if (const std::string report = KubeletsReportOn(pod); report != sighting.report) {
      sighting.report = report;
      kubelet_heard_[pod.node] = now;
      silent_.erase(pod.node);
    }
  }
  std::erase_if(kubelet_heard_, [&](const auto& one) { return now > one.second + kTimeToTakeUp; });
}

// A kubelet that reports on other pods is only busy.
void SilentNodes::FindStranded(const std::map<std::string, Pod>& pods, absl::Time now) {
  stranded_.clear();
  for (const auto& [member, pod] : pods) {
    if (!pod.is_waiting() || pod.node.empty()) continue;
    const bool is_ignored = !pod.is_taken_up && !kubelet_heard_.contains(pod.node) &&
                            now > sightings_.at(pod.instance.uid).since + kTimeToTakeUp;
    if (is_ignored) {
      Silence& silence = silent_[pod.node];
      silence = {now, "its kubelet has not taken up " + pod.name.name, true, silence.is_announced};
    }
    if (Contains(pod.node) && (!pod.is_taken_up || silent_.at(pod.node).is_announced))
      stranded_.insert(pod.instance.uid);
  }
}

void SilentNodes::MakeRoomFor(const Pod& pod, absl::Time now) {
  std::erase_if(silent_, [&](const auto& one) {
    const auto& [node, silence] = one;
    return pod.avoided_nodes.contains(node) &&
           (!silence.is_confirmed || now > silence.since + kTimeToFindAnother);
  });
}

bool SilentNodes::IsNeedlesslyKeptOff(const Pod& pod) const {
  return IsUnschedulable(pod) &&
         !std::ranges::all_of(pod.avoided_nodes, [&](const auto& node) { return Contains(node); });
}

void SilentNodes::OnSilence(const Pod& pod, absl::Time now) {
  if (!pod.node.empty())
    silent_.try_emplace(pod.node, Silence{now, pod.name.name + " on it has gone silent"});
}

// The leases of a dead node's processes all end within one heartbeat.
void SilentNodes::OnHeardFrom(const Pod& pod, absl::Time now) {
  const auto found = silent_.find(pod.node);
  if (found != silent_.end() && !found->second.is_confirmed &&
      now > found->second.since + heartbeat_ + absl::Milliseconds(250))
    silent_.erase(found);
}

std::set<std::string> SilentNodes::names() const {
  std::set<std::string> names;
  for (const auto& [node, silence] : silent_) names.insert(node);
  return names;
}

}  // namespace shoal::kubernetes
