#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <string>

#include "absl/time/time.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// The /metrics of `shoal serve`. Thread-safe.
class ServeMetrics {
 public:
  ServeMetrics();

  void OnPrediction(int status, size_t records, absl::Duration took);
  void OnServed(const pb::Checkpoint& checkpoint);
  void OnLoadFailed() { load_failures_.Increment(); }

  // In Prometheus' text format.
  std::string Text() const;

 private:
  prometheus::Registry registry_;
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
