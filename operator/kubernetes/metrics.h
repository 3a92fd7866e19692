#pragma once

#include <map>
#include <string>

#include "absl/time/time.h"
#include "lib/metrics/metric_set.h"

namespace shoal::kubernetes {

// The operator's /metrics. Thread-safe.
class Metrics {
 public:
  void OnApiCall(const std::string& method, int status);
  void OnList(const std::string& resource);
  void OnPass(absl::Duration took);
  void Show(bool leads, const std::map<std::string, int>& jobs_by_phase);

  HttpResponse Scrape() const { return set_.Scrape(); }

 private:
  MetricSet set_{"shoal_operator_"};
  prometheus::Histogram& passes_ = set_.Histogram(
      "pass_seconds", "The time for one look at one job.", {0.001, 0.01, 0.1, 1, 10});
};

}  // namespace shoal::kubernetes
