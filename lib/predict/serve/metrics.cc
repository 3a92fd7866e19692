#include "lib/predict/serve/metrics.h"

#include <prometheus/text_serializer.h>

#include "lib/checkpoint/milestones.h"
#include "lib/core/clock.h"

namespace shoal {
namespace {

auto Counter(const std::string& name, const char* help) {
  return prometheus::BuildCounter().Name("shoal_serve_" + name + "_total").Help(help);
}

auto Gauge(const std::string& name, const char* help) {
  return prometheus::BuildGauge().Name("shoal_serve_" + name).Help(help);
}

}  // namespace

ServeMetrics::ServeMetrics()
    : requests_(Counter("requests", "Requests for predictions, by status.").Register(registry_)),
      records_(Counter("records", "Records that got a prediction.").Register(registry_).Add({})),
      seconds_(prometheus::BuildHistogram()
                   .Name("shoal_serve_request_seconds")
                   .Help("The time from having read a request to having its answer.")
                   .Register(registry_)
                   .Add({},
                        prometheus::Histogram::BucketBoundaries{
                            0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1})),
      loads_(Counter("loads", "Models that have been swapped in.").Register(registry_).Add({})),
      load_failures_(Counter("load_failures", "Tries to find or load a model that went wrong.")
                         .Register(registry_)
                         .Add({})),
      checkpoint_(Gauge("checkpoint", "The number of the checkpoint that is served; 0 for none.")
                      .Register(registry_)
                      .Add({})),
      checkpoint_time_(
          Gauge("checkpoint_timestamp_seconds", "When it was saved.").Register(registry_).Add({})),
      version_(Gauge("model_version", "Its model version.").Register(registry_).Add({})) {}

void ServeMetrics::OnPrediction(int status, size_t records, absl::Duration took) {
  requests_.Add({{"code", std::to_string(status)}}).Increment();
  records_.Increment(static_cast<double>(records));
  seconds_.Observe(absl::ToDoubleSeconds(took));
}

void ServeMetrics::OnServed(const pb::Checkpoint& checkpoint) {
  loads_.Increment();
  checkpoint_.Set(static_cast<double>(checkpoint.number()));
  checkpoint_time_.Set(absl::ToDoubleSeconds(
      ParseTimestamp(checkpoint.time()).value_or(absl::UnixEpoch()) - absl::UnixEpoch()));
  version_.Set(static_cast<double>(VersionOf(checkpoint)));
}

std::string ServeMetrics::Text() const {
  return prometheus::TextSerializer().Serialize(registry_.Collect());
}

}  // namespace shoal
