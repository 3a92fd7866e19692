#include "operator/kubernetes/metrics.h"

#include <prometheus/text_serializer.h>
#include <sys/resource.h>

namespace shoal::kubernetes {
namespace {

template <typename Builder>
auto& Declare(Builder builder, prometheus::Registry& registry, const std::string& name,
              const char* help) {
  return builder.Name("shoal_operator_" + name).Help(help).Register(registry);
}

}  // namespace

Metrics::Metrics()
    : api_calls_(
          Declare(prometheus::BuildCounter(), registry_, "api_requests_total",
                  "Calls of the Kubernetes API, leader election apart. The code 0 is no answer.")),
      lists_(Declare(prometheus::BuildCounter(), registry_, "lists_total",
                     "Complete lists, from which watches begin.")),
      jobs_(Declare(prometheus::BuildGauge(), registry_, "jobs",
                    "ShoalJobs by phase, on the leader.")),
      leader_(Declare(prometheus::BuildGauge(), registry_, "leader",
                      "Whether this replica is the one that acts.")
                  .Add({})),
      peak_memory_(Declare(prometheus::BuildGauge(), registry_, "peak_memory_bytes",
                           "The most that has been resident.")
                       .Add({})),
      passes_(Declare(prometheus::BuildHistogram(), registry_, "pass_seconds",
                      "The time for one look at one job.")
                  .Add({}, prometheus::Histogram::BucketBoundaries{0.001, 0.01, 0.1, 1, 10})) {}

void Metrics::OnApiCall(const std::string& method, int status) {
  api_calls_.Add({{"method", method}, {"code", std::to_string(status)}}).Increment();
}

void Metrics::OnList(const std::string& resource) {
  lists_.Add({{"resource", resource}}).Increment();
}

void Metrics::OnPass(absl::Duration took) { passes_.Observe(absl::ToDoubleSeconds(took)); }

void Metrics::Show(bool leads, const std::map<std::string, int>& jobs_by_phase) {
  leader_.Set(leads ? 1 : 0);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  peak_memory_.Set(1024 * static_cast<double>(usage.ru_maxrss));
  for (const char* phase : {"Pending", "Running", "Suspended", "Succeeded", "Failed"}) {
    jobs_.Add({{"phase", phase}}).Set(jobs_by_phase.contains(phase) ? jobs_by_phase.at(phase) : 0);
  }
}

std::string Metrics::Text() const {
  return prometheus::TextSerializer().Serialize(registry_.Collect());
}

}  // namespace shoal::kubernetes
