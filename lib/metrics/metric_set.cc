#include "lib/metrics/metric_set.h"

#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <ctime>
#include <fstream>

#include "lib/base/text.h"

namespace shoal {
namespace {

// One value that is not UTF-8 would make Prometheus drop the whole scrape.
prometheus::Labels AsText(prometheus::Labels labels) {
  for (auto& [name, value] : labels) value = PrintableLines(value);
  return labels;
}

double ResidentBytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return static_cast<double>(resident_pages * sysconf(_SC_PAGESIZE));
}

}  // namespace

prometheus::Family<prometheus::Counter>& MetricSet::Counters(const std::string& name,
                                                             const char* help) {
  return prometheus::BuildCounter().Name(prefix_ + name + "_total").Help(help).Register(registry_);
}

prometheus::Family<prometheus::Gauge>& MetricSet::Gauges(const std::string& name,
                                                         const char* help) {
  return prometheus::BuildGauge().Name(prefix_ + name).Help(help).Register(registry_);
}

prometheus::Histogram& MetricSet::Histogram(
    const std::string& name, const char* help,
    const prometheus::Histogram::BucketBoundaries& buckets) {
  return prometheus::BuildHistogram()
      .Name(prefix_ + name)
      .Help(help)
      .Register(registry_)
      .Add({}, buckets);
}

void MetricSet::Count(const std::string& name, const char* help, double more,
                      const prometheus::Labels& labels) {
  Counters(name, help).Add(AsText(labels)).Increment(more);
}

void MetricSet::Show(const std::string& name, const char* help, double value,
                     const prometheus::Labels& labels) {
  Gauges(name, help).Add(AsText(labels)).Set(value);
}

HttpResponse MetricSet::Scrape() const {
  MetricSet process("process_");
  process.Count("cpu_seconds", "User and system time.",
                static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  process.Show("resident_memory_bytes", "The memory that is resident.", ResidentBytes());
  const prometheus::TextSerializer text;
  return {.body = text.Serialize(registry_.Collect()) + text.Serialize(process.registry_.Collect()),
          .content_type = "text/plain; version=0.0.4"};
}

}  // namespace shoal
