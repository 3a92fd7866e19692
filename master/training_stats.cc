#include "master/training_stats.h"

#include <cmath>

namespace shoal {

void TrainingStats::OnTotals(const pb::WorkerReport::Totals& before,
                             const pb::WorkerReport::Totals& after) {
  counters_.set_stale(counters_.stale() + after.stale() - before.stale());
  counters_.set_duplicate(counters_.duplicate() + after.duplicate() - before.duplicate());
  const auto records = static_cast<double>(after.records() - before.records());
  if (records <= 0) return;
  const double kept = std::exp(-records / static_cast<double>(window_));
  loss_sum_ = kept * loss_sum_ + after.loss() - before.loss();
  loss_weight_ =
      kept * loss_weight_ + (after.has_weight() ? after.weight() - before.weight() : records);
  if (loss_weight_ > 0) counters_.set_loss(loss_sum_ / loss_weight_);
  lag_sum_ = kept * lag_sum_ + static_cast<double>(after.lag() - before.lag());
  lag_batches_ = kept * lag_batches_ + static_cast<double>(after.batches() - before.batches());
  if (lag_batches_ > 0) counters_.set_staleness(lag_sum_ / lag_batches_);
}

void TrainingStats::OnTrained(int64_t records, absl::Time now) {
  constexpr absl::Duration kSpacing = absl::Milliseconds(100);
  constexpr absl::Duration kRecent = absl::Seconds(3);
  const Sample sample{now, records};
  if (samples_.empty()) first_ = last_rise_ = sample;
  if (records > last_rise_.records) last_rise_ = sample;
  // A replay after a restore starts the recent rate over.
  if (!samples_.empty() && records < samples_.back().records) samples_.clear();
  if (samples_.empty() || now >= samples_.back().time + kSpacing) samples_.push_back(sample);
  while (samples_.front().time < now - kRecent) samples_.pop_front();
}

int64_t TrainingStats::RecentRate() const {
  return samples_.empty() ? 0 : Rate(samples_.front(), samples_.back());
}

int64_t TrainingStats::OverallRate() const { return Rate(first_, last_rise_); }

int64_t TrainingStats::Rate(const Sample& from, const Sample& to) {
  if (to.time <= from.time) return 0;
  return std::llround(static_cast<double>(to.records - from.records) /
                      absl::ToDoubleSeconds(to.time - from.time));
}

}  // namespace shoal
