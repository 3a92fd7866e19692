#include "master/autoscale/load_meter.h"

namespace shoal {

std::optional<double> LoadMeter::Observe(const Members& workers, absl::Time now) {
  if (since_ && now < *since_ + window_) return std::nullopt;
  std::map<MemberId, double> seconds;
  double busy = 0;
  for (const auto& [id, member] : workers) {
    const pb::WorkerReport& worker = member.report.worker();
    seconds[id] = (worker.totals().busy_seconds() + worker.totals().ingesting_seconds()) /
                  std::max(1, worker.threads());
    busy += seconds[id] - first_seconds_[id];
  }
  first_seconds_ = std::move(seconds);
  const std::optional<absl::Time> began = std::exchange(since_, now);
  return began ? std::optional(busy / absl::ToDoubleSeconds(now - *began)) : std::nullopt;
}

}  // namespace shoal
