#include "operator/kubernetes/metrics.h"

#include <sys/resource.h>

namespace shoal::kubernetes {

void Metrics::OnApiCall(const std::string& method, int status) {
  set_.Count("api_requests",
             "Calls of the Kubernetes API, leader election apart. The code 0 is no answer.", 1,
             {{"method", method}, {"code", std::to_string(status)}});
}

void Metrics::OnList(const std::string& resource) {
  set_.Count("lists", "Complete lists, from which watches begin.", 1, {{"resource", resource}});
}

void Metrics::OnPass(absl::Duration took) { passes_.Observe(absl::ToDoubleSeconds(took)); }

void Metrics::Show(bool leads, const std::map<std::string, int>& jobs_by_phase) {
  set_.Show("leader", "Whether this replica is the one that acts.", leads ? 1 : 0);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  set_.Show("peak_memory_bytes", "The most that has been resident.",
            1024 * static_cast<double>(usage.ru_maxrss));
  for (const char* phase : {"Pending", "Running", "Suspended", "Succeeded", "Failed"}) {
    set_.Show("jobs", "ShoalJobs by phase, on the leader.",
              jobs_by_phase.contains(phase) ? jobs_by_phase.at(phase) : 0, {{"phase", phase}});
  }
}

}  // namespace shoal::kubernetes
