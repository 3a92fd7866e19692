#include "serve/web/metrics.h"

#include "lib/base/clock.h"
#include "lib/checkpoint/milestones.h"

namespace shoal {

ServeMetrics::ServeMetrics()
    : requests_(set_.Counters("requests", "Requests for predictions, by status.")),
      records_(set_.Counters("records", "Records that got a prediction.").Add({})),
      seconds_(set_.Histogram(
          "request_seconds", "The time from having read a request to having its answer.",
          {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1})),
      loads_(set_.Counters("loads", "Models that have been swapped in.").Add({})),
      load_failures_(
          set_.Counters("load_failures", "Tries to find or load a model that went wrong.").Add({})),
      checkpoint_(
          set_.Gauges("checkpoint", "The number of the checkpoint that is served; 0 for none.")
              .Add({})),
      checkpoint_time_(set_.Gauges("checkpoint_timestamp_seconds", "When it was saved.").Add({})),
      version_(set_.Gauges("model_version", "Its model version.").Add({})),
      loose_candidates_(
          set_.Gauges(
                  "unindexed_candidates",
                  "Candidates that each search compares, since the index has yet to take them in.")
              .Add({})),
      ids_(set_.Counters("ids", "Ids in requests, by feature.")),
      unseen_ids_(set_.Counters("unseen_ids", "Those for which the model had no row.")) {}

void ServeMetrics::OnPrediction(int status, size_t records, absl::Duration took) {
  requests_.Add({{"code", std::to_string(status)}}).Increment();
  records_.Increment(static_cast<double>(records));
  seconds_.Observe(absl::ToDoubleSeconds(took));
}

void ServeMetrics::OnIds(std::span<const UnseenIds::Count> counts) {
  const MutexLock lock(mutex_);
  for (const UnseenIds::Count& count : counts) {
    auto& [ids, unseen] = by_feature_[count.feature];
    if (ids == nullptr) {
      ids = &ids_.Add({{"feature", count.feature}});
      unseen = &unseen_ids_.Add({{"feature", count.feature}});
    }
    ids->Increment(static_cast<double>(count.ids));
    unseen->Increment(static_cast<double>(count.unseen));
  }
}

void ServeMetrics::OnServed(const pb::Checkpoint& checkpoint) {
  loads_.Increment();
  checkpoint_.Set(static_cast<double>(checkpoint.number()));
  checkpoint_time_.Set(absl::ToDoubleSeconds(
      ParseTimestamp(checkpoint.time()).value_or(absl::UnixEpoch()) - absl::UnixEpoch()));
  version_.Set(static_cast<double>(VersionOf(checkpoint)));
}

}  // namespace shoal
