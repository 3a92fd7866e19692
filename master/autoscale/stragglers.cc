#include "master/autoscale/stragglers.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "master/autoscale/steps.h"

namespace shoal {

std::optional<Stragglers::Verdict> Stragglers::OnMeasurement(const Measurement& measurement) {
  constexpr double kTooSlow = 2;
  std::vector<double> batch_seconds;
  batch_seconds.reserve(measurement.batch_seconds.size());
  for (const auto& [id, seconds] : measurement.batch_seconds) batch_seconds.push_back(seconds);
  std::ranges::sort(batch_seconds);
  const double usual = batch_seconds.empty() ? 0 : batch_seconds[(batch_seconds.size() - 1) / 2];
  if (usual <= 0) return std::nullopt;

  std::optional<Verdict> worst;
  std::map<MemberId, int> earlier = std::exchange(strikes_, {});
  for (const auto& [id, seconds] : measurement.batch_seconds) {
    if (seconds <= kTooSlow * usual) continue;
    const int strikes = strikes_[id] = earlier[id] + 1;
    if (strikes >= patience_ && (!worst || seconds / usual > worst->slowness))
      worst = {id, seconds / usual, strikes};
  }
  calm_ = strikes_.empty() ? calm_ + 1 : 0;
  if (calm_ >= kLongPause) patience_ = kFirstPatience;
  if (worst) patience_ = std::min(2 * patience_, kLongPause);
  return worst;
}

}  // namespace shoal
