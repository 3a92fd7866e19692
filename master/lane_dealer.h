#pragma once

#include <optional>
#include <vector>

#include "lib/spec/epoch_shape.h"
#include "master/dealer.h"

namespace shoal {

// Deals a sync job's lanes to whichever workers are alive, in proportion to their threads. A lane
// stays with its worker unless moving it would shorten a step.
class LaneDealer final : public Dealer {
 public:
  // It deals the steps below the version `until`.
  LaneDealer(const EpochShape& shape, int64_t until, Issue issue);

  // The step that is to be computed next. Until it is known, nothing is dealt.
  void SetVersion(int64_t version) { version_ = version; }

  void Deal(std::span<const Seat> seats, absl::Time now) override;
  int Release(MemberId worker) override;
  int running() const override;

 private:
  void Balance(std::span<const Seat> seats);

  const EpochShape shape_;
  const int64_t until_;
  const Issue issue_;
  std::optional<int64_t> version_;
  std::vector<MemberId> holders_;  // By lane; 0 for none.
};

}  // namespace shoal
