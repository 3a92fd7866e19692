#pragma once

#include <optional>
#include <string>

#include <set>
#include "absl/time/time.h"
#include "operator/kubernetes/client/object.h"
#include "operator/reconciler.h"

namespace shoal::kubernetes {

// The little that the operator keeps of a pod.
struct Pod {
  static Pod From(const Json& object);

  bool is_alive() const {
    return instance.state != Instance::State::kExited &&
           instance.state != Instance::State::kCrashed &&
           instance.state != Instance::State::kBystander;
  }

  bool is_waiting() const {
    return instance.state == Instance::State::kPending ||
           instance.state == Instance::State::kCrowdedOut;
  }

  ObjectName name;
  std::string job;  // By its label.
  std::string owner_uid;
  std::string settings;  // The digest of those that it was made from.
  std::string ip;
  std::string node;  // Empty until it is scheduled.
  std::set<std::string> avoided_nodes;
  Instance instance;

  // Why it has not started, or what killed it from outside. Empty if there is nothing to tell.
  std::string reason;
  std::string message;

  absl::Time created;
  std::optional<absl::Time> grace_ends;  // It is being deleted.
  bool is_taken_up = false;              // Its node's kubelet has reported on it.
  bool has_running_containers = false;   // A sidecar may outlive Shoal's own.
};

}  // namespace shoal::kubernetes
