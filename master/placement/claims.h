#pragma once

#include <optional>
#include <span>
#include <vector>

#include "master/placement/placed_partition.h"

// What can be made of the copies that ps report, when the master does not know who has them.
namespace shoal {

struct Claim {
  bool is_followers() const { return copy->state() == pb::PsReport::Partition::FOLLOWING; }
  Serial ownership() const { return is_followers() ? copy->follows() : copy->ownership(); }

  MemberId ps = 0;
  const pb::PsReport::Partition* copy = nullptr;  // Null if nobody claims the partition.
  // Those that its owner still feeds, and the lowest journal entry that any of the copies is at.
  std::vector<FollowingPs> followers;
  int64_t lowest_sequence = 0;
  bool lacks_a_follower = false;  // Its owner feeds one that has not been heard.
};

// A copy from outside these belongs to another history, or lacks what cannot be made up for.
struct ClaimBounds {
  Serial oldest_ownership = 0;
  int64_t lowest_version = 0;
  int64_t highest_version = 0;
  int64_t lowest_sequence = 0;
  int64_t incarnation = 0;  // The ps has had orders from this master or a later one.
};

// The copy with the highest ownership wins, and an owner's before its follower's.
Claim BestClaim(const Members& ps, int partition, const ClaimBounds& bounds);

// Puts the journal of an earlier master together again, up to the newest entry that any partition
// has followed. `claims` has every partition's, and `saved` is the checkpoint's journal. Returns
// nothing if the copies are of several eras, or an entry that one of them lacks is lost.
std::optional<pb::JournalTail> InheritJournal(const Members& ps, std::span<const Claim> claims,
                                              const pb::JournalState& saved);

}  // namespace shoal
