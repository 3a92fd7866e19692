#pragma once

#include <map>
#include <set>
#include <string>

#include "absl/time/time.h"
#include "operator/kubernetes/client/events.h"
#include "operator/kubernetes/pod.h"

namespace shoal::kubernetes {

// Finds the nodes that have stopped answering, from one job's pods alone. Kubernetes counts such a
// node as Ready for most of a minute, and would send it the very pods that replace its own. Pure.
//
// A process that goes silent puts its node under suspicion, though it may only have frozen. A pod
// that the node's kubelet does not take up confirms it.
class SilentNodes {
 public:
  SilentNodes(Events& events, absl::Duration heartbeat) : events_(events), heartbeat_(heartbeat) {}

  // Call it in each pass with all of the job's pods, before the next two.
  void Observe(const std::map<std::string, Pod>& pods, absl::Time now);

  // The pod waits for a kubelet that does not answer, so it is to be replaced elsewhere.
  bool IsStranded(const Pod& pod) const { return stranded_.contains(pod.instance.uid); }
  // The pod finds no room, and keeps off a node that is worth a try again.
  bool IsNeedlesslyKeptOff(const Pod& pod) const;

  void OnSilence(const Pod& pod, absl::Time now);
  // The master lists the pod's process as alive.
  void OnHeardFrom(const Pod& pod, absl::Time now);

  bool Contains(const std::string& node) const { return silent_.contains(node); }
  std::set<std::string> names() const;

 private:
  struct Silence {
    absl::Time since;
    std::string sign;  // What gave it away.
    bool is_confirmed = false;
    bool is_announced = false;
  };
  struct Sighting {
    std::string report;  // All that its kubelet has said of it.
    absl::Time since;
  };

  void NoteSignsOfLife(const std::map<std::string, Pod>& pods, absl::Time now);
  void FindStranded(const std::map<std::string, Pod>& pods, absl::Time now);
  void MakeRoomFor(const Pod& pod, absl::Time now);

  Events& events_;
  const absl::Duration heartbeat_;
  std::map<std::string, Silence> silent_;            // By node.
  std::map<std::string, absl::Time> kubelet_heard_;  // By node.
  std::map<std::string, Sighting> sightings_;        // By the UID of each pod that has a node.
  std::set<std::string> stranded_;                   // UIDs.
};

}  // namespace shoal::kubernetes
