#pragma once

#include <set>
#include <string>

#include "absl/status/status.h"
#include "lib/net/address.h"
#include "operator/kubernetes/client/api.h"

namespace shoal::kubernetes {

struct OperatorOptions {
  Cluster cluster;
  std::string image;                 // For jobs that name none.
  std::set<std::string> namespaces;  // Empty for all.
  std::string lease;                 // In the namespace of the credentials.
  Address listen;                    // For probes and metrics.
};

// The operator process: it runs the cluster's jobs whenever it is the leader, until SIGTERM.
absl::Status RunOperator(const OperatorOptions& options);

}  // namespace shoal::kubernetes
