#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "operator/kubernetes/client/api.h"
#include "operator/kubernetes/client/events.h"
#include "operator/kubernetes/pod.h"
#include "operator/kubernetes/shoal_job.h"
#include "operator/kubernetes/silent_nodes.h"

namespace shoal::kubernetes {

// Why some of a job's pods are not running.
struct PendingCause {
  std::string reason;
  std::string message;
};

// The reconciler's back end on Kubernetes: one job's pods, named JOB-MEMBER. Every call is safe to
// repeat, because a name can be created only once and a delete names the UID.
class JobPods {
 public:
  // `job` is the one that the controller keeps up to date.
  JobPods(Api& api, Events& events, const ShoalJob& job);

  // Begins a pass. A pod that crashed is kept for its logs, and once it is in `crashes` it counts
  // no more.
  void Observe(std::vector<Pod> cached, const Reconciler::Crashes& crashes, absl::Time now);

  // Learns from the reconciler's pass which nodes are well. Call it before its actions.
  void Follow(const Reconciler& run, const std::optional<pb::SupervisionReply>& reply,
              absl::Time now);
  std::set<std::string> silent_nodes() const { return nodes_.names(); }

  std::vector<Instance> List() const;
  const Pod* FindMaster() const;  // The live one.
  bool AnyAlive() const;
  bool AnyStarted() const;
  // Of an earlier job of the same name, which is being deleted.
  bool AnyPredecessorAlive() const { return predecessor_alive_; }
  std::optional<PendingCause> FindPendingCause(absl::Time now) const;

  absl::Status Start(const Json& pod, absl::Time now);
  absl::Status Stop(const std::string& member);
  // Frees the name at once, though the process may live on where its node is cut off.
  absl::Status Kill(const std::string& member);
  // Kills, but frees the name only when the process is known to be gone, or that is overdue.
  absl::Status KillAndConfirm(const std::string& member, absl::Time now);
  // Of a pod that has ended. One that crashed is kept, until Prune().
  absl::Status Remove(const std::string& member, bool keep_for_logs);

  // Deletes all but the newest few of the pods that crashed.
  absl::Status Prune(const Reconciler::Crashes& crashes);

 private:
  // A name that may be taken though the cache does not show it.
  struct Unseen {
    std::optional<Pod> pod;
    absl::Time ask_at;
  };

  void JudgeNodes(absl::Time now);
  absl::Status Delete(const Pod& pod, std::optional<int> grace_seconds);

  Api& api_;
  Events& events_;
  const ShoalJob& job_;
  std::map<std::string, Pod> pods_;  // By member.
  SilentNodes nodes_;
  std::map<ObjectName, Unseen> unseen_;
  std::set<std::string> mourned_;  // The UIDs of those whose end has had its event.
  bool predecessor_alive_ = false;
};

}  // namespace shoal::kubernetes
