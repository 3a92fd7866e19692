#pragma once

#include <deque>

#include "absl/time/time.h"
#include "proto/checkpoint.pb.h"
#include "proto/control.pb.h"

namespace shoal {

// The figures that are only for people: loss, rate and counts. Pure.
class Meter {
 public:
  explicit Meter(pb::Counters counters) : counters_(std::move(counters)) {}

  // What a worker has done between two reports. Averages are over about `window` records.
  void OnTotals(const pb::WorkerReport::Totals& before, const pb::WorkerReport::Totals& after,
                int64_t window);
  void OnRequeued(int tasks) { counters_.set_requeued(counters_.requeued() + tasks); }
  void OnTrained(int64_t records, absl::Time now);

  const pb::Counters& counters() const { return counters_; }

  // Records a second: of late, and since this master first saw progress.
  int64_t RecentRate() const;
  int64_t OverallRate() const;

 private:
  struct Sample {
    absl::Time time;
    int64_t records;
  };
  static int64_t Rate(const Sample& from, const Sample& to);

  pb::Counters counters_;
  double loss_sum_ = 0;
  double loss_weight_ = 0;
  double lag_sum_ = 0;
  double lag_batches_ = 0;
  std::deque<Sample> samples_;
  Sample first_{};
  Sample last_rise_{};
};

}  // namespace shoal
