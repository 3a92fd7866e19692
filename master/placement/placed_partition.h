#pragma once

#include <algorithm>
#include <vector>

#include "master/membership/membership.h"
#include "proto/control.pb.h"

namespace shoal {

// A ps that keeps a copy of another's partition in step.
struct FollowingPs {
  MemberId ps = 0;
  Serial feed = 0;
  pb::PsOrders::Partition::Feed::Start start = pb::PsOrders::Partition::Feed::FROM_NOTHING;
  Serial keeps = 0;        // The number under which it had its copy before, if it had one.
  bool confirmed = false;  // It has said that it is in step.

  // When its owner's reports last showed it getting on, and how far it was then.
  absl::Time moved_at = absl::InfiniteFuture();
  int64_t position = 0;

  bool may_take_over() const { return confirmed || keeps != 0; }
  // The lowest number under which it may have its copy.
  Serial number() const { return keeps != 0 ? keeps : feed; }
};

// What the master knows and wants of one partition.
struct PlacedPartition {
  // Draws a new ownership, which nobody has confirmed and nobody follows.
  void GiveTo(MemberId ps, SerialSource& serials) {
    const int id = order.id();
    *this = {.owner = ps, .oldest_ownership = oldest_ownership};
    order.set_id(id);
    order.set_ownership(serials.Next());
  }

  const FollowingPs* FollowerOn(MemberId ps) const {
    const auto found = std::ranges::find(followers, ps, &FollowingPs::ps);
    return found == followers.end() ? nullptr : &*found;
  }
  bool IsOn(MemberId ps) const { return owner == ps || FollowerOn(ps) != nullptr; }
  bool has_second_copy() const {
    return std::ranges::any_of(followers, &FollowingPs::may_take_over);
  }

  MemberId owner = 0;
  pb::PsOrders::Partition order;  // The owner's, but for what the rest implies.
  Serial oldest_ownership = 0;    // A copy from before it may lack what has been served since.
  bool confirmed = false;         // The owner has it, under the order's ownership.
  std::vector<FollowingPs> followers;

  MemberId heir = 0;               // While it is frozen: the follower that is to own it.
  bool is_changing_hands = false;  // From then until the heir has confirmed.

  // The rest is from the owner's reports.
  int64_t version = 0;
  bool staged = false;
  bool awaits_followers = false;
  int64_t sequence = 0;  // Of the last journal entry that the followers have too.
};

// What the last checkpoint has of a partition. Before the first one, that is the initial state.
inline const pb::Snapshot& SnapshotOf(const pb::CommitRecord& commit_record, int partition) {
  return commit_record.has_checkpoint() ? commit_record.checkpoint().snapshots(partition)
                                        : pb::Snapshot::default_instance();
}

// What a ps last said of its copy of a partition, or null.
inline const pb::PsReport::Partition* FindCopy(const Member& ps, int partition) {
  const auto& all = ps.report.ps().partitions();
  const auto found = std::ranges::lower_bound(all, partition, {}, &pb::PsReport::Partition::id);
  return found != all.end() && found->id() == partition ? &*found : nullptr;
}

// The same, if it has the copy under that number.
inline const pb::PsReport::Partition* FindCopy(const Member& ps, int partition, Serial number) {
  const pb::PsReport::Partition* copy = FindCopy(ps, partition);
  return copy != nullptr && copy->ownership() == number ? copy : nullptr;
}

}  // namespace shoal
