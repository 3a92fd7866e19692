#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <map>
#include <string>

#include "absl/time/time.h"

namespace shoal::kubernetes {

// The operator's /metrics. Thread-safe.
class Metrics {
 public:
  Metrics();

  void OnApiCall(const std::string& method, int status);
  void OnList(const std::string& resource);
  void OnPass(absl::Duration took);
  void Show(bool leads, const std::map<std::string, int>& jobs_by_phase);

  // In Prometheus' text format.
  std::string Text() const;

 private:
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& api_calls_;
  prometheus::Family<prometheus::Counter>& lists_;
  prometheus::Family<prometheus::Gauge>& jobs_;
  prometheus::Gauge& leader_;
  prometheus::Gauge& peak_memory_;
  prometheus::Histogram& passes_;
};

}  // namespace shoal::kubernetes
