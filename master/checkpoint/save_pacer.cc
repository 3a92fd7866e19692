#include "master/checkpoint/save_pacer.h"

#include <algorithm>
#include <cmath>

namespace shoal {

void SavePacer::OnLoss(absl::Time now) {
  constexpr size_t kLossesRemembered = 4;
  constexpr absl::Duration kOneCause = absl::Milliseconds(500);  // A node takes several ps with it.
  if (!losses_.empty() && now < losses_.back() + kOneCause) return;
  losses_.push_back(now);
  if (losses_.size() <= kLossesRemembered) return;
  since_ = losses_.front();
  losses_.pop_front();
}

// Young's formula makes the sum of the time spent saving and the time spent redoing least.
absl::Duration SavePacer::Interval(absl::Time now) const {
  constexpr absl::Duration kLeastCost = absl::Milliseconds(100);
  if (losses_.empty()) return absl::InfiniteDuration();
  const absl::Duration between_losses = std::max(now - since_, kLeastCost) / std::ssize(losses_);
  return absl::Seconds(std::sqrt(2 * absl::ToDoubleSeconds(std::max(cost_, kLeastCost)) *
                                 absl::ToDoubleSeconds(between_losses)));
}

}  // namespace shoal
