#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <string>

#include "lib/net/http.h"

namespace shoal {

// What a process serves at /metrics. Thread-safe. A name that is used again gives the same metric.
class MetricSet {
 public:
  // Every name gets `prefix`, and a counter's gets _total too.
  explicit MetricSet(std::string prefix) : prefix_(std::move(prefix)) {}

  prometheus::Family<prometheus::Counter>& Counters(const std::string& name, const char* help);
  prometheus::Family<prometheus::Gauge>& Gauges(const std::string& name, const char* help);
  prometheus::Histogram& Histogram(const std::string& name, const char* help,
                                   const prometheus::Histogram::BucketBoundaries& buckets);

  // A label's value may be any bytes.
  void Count(const std::string& name, const char* help, double more,
             const prometheus::Labels& labels = {});
  void Show(const std::string& name, const char* help, double value,
            const prometheus::Labels& labels = {});

  // These, and the process's CPU time and memory, in Prometheus' text format.
  HttpResponse Scrape() const;

 private:
  const std::string prefix_;
  prometheus::Registry registry_;
};

}  // namespace shoal
