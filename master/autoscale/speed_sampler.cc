#include "master/autoscale/speed_sampler.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace shoal {
namespace {

constexpr int kSamples = 5;

// Batches end in waves, and a sample must not hang on whether it caught the last one.
constexpr int64_t kBatchesPerThread = 10;

int64_t ThreadsOf(const Members& workers) {
  int64_t threads = 0;
  for (const auto& [id, worker] : workers) threads += worker.report.worker().threads();
  return std::max<int64_t>(1, threads);
}

// A straggler's are often too late to be accepted.
int64_t Computed(const pb::WorkerReport::Totals& totals) {
  return totals.batches() + totals.stale() + totals.duplicate();
}

}  // namespace

std::optional<Measurement> SpeedSampler::Observe(const Members& workers, Progress progress,
                                                 absl::Time now) {
  const std::optional<Moment> before = std::exchange(last_, Moment{progress, now});
  if (!before || progress.batches < before->progress.batches) return std::nullopt;
  elapsed_ += now - before->time;
  gained_.records += progress.records - before->progress.records;
  gained_.batches += progress.batches - before->progress.batches;
  if (elapsed_ < window_ / kSamples || gained_.batches < kBatchesPerThread * ThreadsOf(workers))
    return std::nullopt;

  rates_.push_back(static_cast<double>(std::exchange(gained_, {}).records) /
                   absl::ToDoubleSeconds(std::exchange(elapsed_, {})));
  std::optional<Measurement> measurement;
  if (rates_.size() == kSamples) measurement = Sum(workers);
  if (measurement || !std::exchange(is_warm_, true)) BeginMeasurement(workers);
  return measurement;
}

void SpeedSampler::Restart() {
  last_.reset();
  is_warm_ = false;
  elapsed_ = {};
  gained_ = {};
  rates_.clear();
}

void SpeedSampler::BeginMeasurement(const Members& workers) {
  rates_.clear();
  first_totals_.clear();
  for (const auto& [id, worker] : workers) first_totals_[id] = worker.report.worker().totals();
}

Measurement SpeedSampler::Sum(const Members& workers) {
  std::ranges::sort(rates_);
  Measurement measurement{.rate = std::accumulate(rates_.begin() + 1, rates_.end() - 1, 0.0) /
                                  (kSamples - 2)};
  double all_busy = 0;
  double all_waiting = 0;
  for (const auto& [id, first] : first_totals_) {
    if (!workers.contains(id)) continue;
    const pb::WorkerReport::Totals& last = workers.at(id).report.worker().totals();
    const double busy = last.busy_seconds() - first.busy_seconds();
    const double waiting = last.waiting_seconds() - first.waiting_seconds();
    all_busy += busy;
    all_waiting += waiting;
    if (const int64_t batches = Computed(last) - Computed(first); batches > 0)
      measurement.batch_seconds[id] =
          (sync_ ? busy - waiting : busy) / static_cast<double>(batches);
  }
  if (all_busy > 0) measurement.waiting = all_waiting / all_busy;
  return measurement;
}

}  // namespace shoal
