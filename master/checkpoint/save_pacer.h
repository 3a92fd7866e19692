#pragma once

#include <deque>

#include "absl/time/time.h"

namespace shoal {

// Works out how often a checkpoint is worth its cost, from how often work is lost. Pure.
class SavePacer {
 public:
  // Nothing is known of losses before `since`.
  explicit SavePacer(absl::Time since) : since_(since) {}

  void OnLoss(absl::Time now);
  void OnSaved(absl::Duration took) { cost_ = took; }

  // Infinite until something is lost. It grows again while nothing is.
  absl::Duration Interval(absl::Time now) const;

 private:
  absl::Time since_;
  std::deque<absl::Time> losses_;  // The newest, all after `since_`.
  absl::Duration cost_;
};

}  // namespace shoal
