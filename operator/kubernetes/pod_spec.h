#pragma once

#include <string>

#include <set>
#include "absl/status/statusor.h"
#include "operator/kubernetes/shoal_job.h"
#include "operator/reconciler.h"

// The pods that a job's spec describes. Pure.
namespace shoal::kubernetes {

// What a pod needs that the spec does not say.
struct Launch {
  std::string image;        // Unless the spec names one.
  std::string master_host;  // The IP address of the master's Service.
  int master_restarts = 0;
  std::set<std::string> avoided_nodes;
  bool names_user = true;  // Otherwise the cluster or the image says which user and group it is.
};

// `member` is like worker-0. An error names the field of the spec.
absl::StatusOr<Json> BuildPod(const ShoalJob& job, Role role, const std::string& member,
                              const Launch& launch);

// Checks that every role's pod can be built, and that the output outlives the pods. Returns where
// it is, as text that two jobs of a namespace share only if they would write to the same folder.
absl::StatusOr<std::string> LocateOutput(const ShoalJob& job);

}  // namespace shoal::kubernetes
