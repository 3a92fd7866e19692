#pragma once

#include <vector>

#include "lib/core/epoch_shape.h"
#include "master/dealer.h"

namespace shoal {

// Deals a sync job's lanes to whichever workers are alive, in proportion to their threads. A lane
// stays with its worker unless moving it would shorten a step.
class LaneDealer final : public Dealer {
 public:
  LaneDealer(const EpochShape& shape, int epoch, Issue issue);

  // The step that is to be computed next.
  void SetVersion(int64_t version) { version_ = version; }

  void Deal(std::span<const Seat> seats, absl::Time now) override;
  int Release(MemberId worker) override;
  int running() const override;

 private:
  void Balance(std::span<const Seat> seats);

  const EpochShape shape_;
  const int epoch_;
  const Issue issue_;
  int64_t version_ = 0;
  std::vector<MemberId> holders_;  // By lane; 0 for none.
};

}  // namespace shoal
