#pragma once

#include <algorithm>
#include <deque>

#include "absl/time/time.h"
#include "proto/checkpoint.pb.h"
#include "proto/control.pb.h"

namespace shoal {

// Keeps the loss, speed and counts that the status shows. No decision depends on them. Pure.
class TrainingStats {
 public:
  explicit TrainingStats(pb::Counters counters) : counters_(std::move(counters)) {}

  // Makes averages cover about so many records, if that is fewer than they do.
  void LimitWindow(int64_t records) { window_ = std::min(window_, records); }

  // Adds what a worker has done between two reports.
  void OnTotals(const pb::WorkerReport::Totals& before, const pb::WorkerReport::Totals& after);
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
  int64_t window_ = 50'000;
  double loss_sum_ = 0;
  double loss_weight_ = 0;
  double lag_sum_ = 0;
  double lag_batches_ = 0;
  std::deque<Sample> samples_;
  Sample first_{};
  Sample last_rise_{};
};

}  // namespace shoal
