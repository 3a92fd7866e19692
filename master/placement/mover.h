#pragma once

#include <optional>
#include <span>
#include <vector>

#include "master/event_log.h"
#include "master/placement/arrangement.h"
#include "master/placement/placed_partition.h"

namespace shoal {

// Brings partitions to their homes while training goes on. Pure.
//
// There is one way to do so, whether a copy was lost, a ps came or one is leaving. The new ps
// follows the owner until it is in step. If it is to be the owner, the old one then freezes for as
// long as its last changes take to arrive, and they swap roles. A copy too many is dropped.
//
// Copies are made in rounds, and a checkpoint can have its turn between two.
class Mover {
 public:
  struct Context {
    const Members& ps;
    int copies;
    bool awaits_ps;  // One is expected, and moving before it has come would move some twice.
    bool may_copy;
    bool is_saving;  // Then it only plans.
    absl::Time now;
  };

  Mover(SerialSource& serials, EventLog& events) : serials_(serials), events_(events) {}

  // Every slot must be confirmed. Returns whether it has changed any.
  bool Update(const Context& context, std::span<PlacedPartition> slots);

  // Partitions have changed hands or lost copies in a way that this did not plan.
  void Replan() {
    homes_.clear();
    is_at_rest_ = false;
  }
  // Puts the next copies off. False if an earlier failure has just done so.
  bool OnFeedFailed(absl::Time now);

  // Whether every partition is where it belongs.
  bool is_at_rest() const { return is_at_rest_; }
  bool has_failures() const { return failures_ > 0; }
  // Whether the partition is to get a second copy, and nothing seems to stand in the way.
  bool ExpectsSecondCopy(int partition) const {
    return failures_ == 0 && (homes_.empty() || awaits_ps_ || homes_[partition].second != 0);
  }

 private:
  bool FinishSwitch(PlacedPartition& slot);
  void Plan(const Context& context, std::span<const PlacedPartition> slots);
  bool Trim(PlacedPartition& slot) const;
  bool BeginSwitch(PlacedPartition& slot, const Context& context) const;
  bool BeginCopies(const Context& context, std::span<PlacedPartition> slots);
  void TellOfRest(const Context& context, std::span<const PlacedPartition> slots);

  SerialSource& serials_;
  EventLog& events_;
  std::vector<Home> homes_;   // By partition.
  uint64_t planned_for_ = 0;  // A hash of all that they depend on.
  bool awaits_ps_ = false;
  bool is_at_rest_ = false;

  bool is_in_round_ = false;
  absl::Time next_round_ = absl::InfinitePast();
  int failures_ = 0;  // Since it was last at rest.
  // These two are of the present series.
  int moved_ = 0;
  bool has_protected_ = false;
};

}  // namespace shoal
