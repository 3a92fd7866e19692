#pragma once

#include "absl/time/time.h"
#include "lib/metrics/metric_set.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// The /metrics of `shoal serve`. Thread-safe.
class ServeMetrics {
 public:
  ServeMetrics();

  void OnPrediction(int status, size_t records, absl::Duration took);
  void OnServed(const pb::Checkpoint& checkpoint);
  void OnLoadFailed() { load_failures_.Increment(); }

  HttpResponse Scrape() const { return set_.Scrape(); }

 private:
  MetricSet set_{"shoal_serve_"};
  prometheus::Family<prometheus::Counter>& requests_;
  prometheus::Counter& records_;
  prometheus::Histogram& seconds_;
  prometheus::Counter& loads_;
  prometheus::Counter& load_failures_;
  prometheus::Gauge& checkpoint_;
  prometheus::Gauge& checkpoint_time_;
  prometheus::Gauge& version_;
};

}  // namespace shoal
