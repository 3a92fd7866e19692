#include "master/autoscale/stragglers.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "master/autoscale/steps.h"

namespace shoal {

std::optional<Stragglers::Verdict> Stragglers::OnReading(const Reading& reading) {
  constexpr double kTooSlow = 2;
  std::vector<double> paces;
  paces.reserve(reading.paces.size());
  for (const auto& [id, pace] : reading.paces) paces.push_back(pace);
  std::ranges::sort(paces);
  const double usual = paces.empty() ? 0 : paces[(paces.size() - 1) / 2];
  if (usual <= 0) return std::nullopt;

  std::optional<Verdict> worst;
  std::map<MemberId, int> earlier = std::exchange(strikes_, {});
  for (const auto& [id, pace] : reading.paces) {
    if (pace <= kTooSlow * usual) continue;
    const int strikes = strikes_[id] = earlier[id] + 1;
    if (strikes >= patience_ && (!worst || pace / usual > worst->slowness))
      worst = {id, pace / usual, strikes};
  }
  calm_ = strikes_.empty() ? calm_ + 1 : 0;
  if (calm_ >= kLongRest) patience_ = kFirstPatience;
  if (worst) patience_ = std::min(2 * patience_, kLongRest);
  return worst;
}

}  // namespace shoal
