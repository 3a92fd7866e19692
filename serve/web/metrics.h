#pragma once

#include <span>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "lib/base/mutex.h"
#include "lib/metrics/metric_set.h"
#include "proto/checkpoint.pb.h"
#include "serve/unseen_ids.h"

namespace shoal {

// The /metrics of `shoal serve`. Thread-safe.
class ServeMetrics {
 public:
  ServeMetrics();

  void OnPrediction(int status, size_t records, absl::Duration took);
  void OnIds(std::span<const UnseenIds::Count> counts);
  void OnServed(const pb::Checkpoint& checkpoint);
  void SetLooseCandidates(size_t count) { loose_candidates_.Set(static_cast<double>(count)); }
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
  prometheus::Gauge& loose_candidates_;
  prometheus::Family<prometheus::Counter>& ids_;
  prometheus::Family<prometheus::Counter>& unseen_ids_;

  // Finding a series by its labels would cost more than a prediction.
  Mutex mutex_;
  absl::flat_hash_map<std::string, std::pair<prometheus::Counter*, prometheus::Counter*>>
      by_feature_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace shoal
