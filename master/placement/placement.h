#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/store/ledger.h"
#include "master/event_log.h"
#include "master/placement/claims.h"
#include "master/placement/mover.h"
#include "master/placement/placed_partition.h"
#include "proto/checkpoint.pb.h"
#include "proto/status.pb.h"

namespace shoal {

// Which ps owns which partition under which ownership number, and which follow it. Pure.
//
// When an owner is lost, a follower that is in step takes over at once. A partition that has none
// is an orphan, as all are to a new master. An orphan goes to the ps that holds its newest copy, or
// else is restored from the last checkpoint. All other changes are the Mover's. Every change of
// hands draws a new ownership number.
class Placement {
 public:
  // What a workload needs of partitions that are claimed or restored.
  struct Policy {
    // All partitions take each step together, so they can only be restored together.
    bool is_sync = false;
    // They follow a journal, which cannot be replayed, so that holds too.
    bool has_journal = false;
    // A copy at a higher version belongs to a history that the job has given up.
    int64_t highest_version = 0;
    // The journal no longer has the entries that a copy from before this one lacks.
    int64_t lowest_sequence = 0;
  };
  struct Context {
    Policy policy;
    const Members& ps;
    const pb::CommitRecord& commit_record;  // The committed one.
    int desired_ps;
    // This is false while a commit record is being written, which may replace the checkpoint.
    bool may_restore;
    bool may_copy;
    absl::Time now;
    bool needs_every_ps = false;  // Fewer might run out of memory.
    bool is_saving = false;
    int copies = 1;
  };
  struct Outcome {
    bool voids_assignments = false;
    bool rolled_back = false;                // All partitions are returning to the checkpoint.
    std::optional<pb::JournalTail> journal;  // An earlier master's, which is to be carried on.
    std::optional<std::string> damage;       // The checkpoint cannot be read.
    std::optional<std::string> failure;      // Restoring keeps failing for another reason.
  };

  // `claims_until` is the earliest that a partition is restored, rather than claimed.
  Placement(const pb::CommitRecord& commit_record, SerialSource& serials, EventLog& events,
            absl::Time claims_until);

  Outcome Update(const Context& context);

  // Makes orphans of all partitions, and refuses every copy that exists.
  void DiscardAll();

  // Whether every partition is being served. The next five need that.
  bool settled() const { return is_settled_; }
  Ledger CommonLedger(const Members& ps) const;
  int64_t LowestVersion() const;
  int64_t LowestSequence() const;
  // Whether no copy is being made, and none is one too many.
  bool MaySave() const;

  // Sync mode: commits the next step if it is staged on every copy.
  void CommitStepIfStaged();
  int64_t committed_version() const { return committed_version_; }

  bool has_orphans() const { return orphaned_at_.has_value(); }
  // The error of a restore that waits for the storage to come back, if there is one.
  const std::string& obstacle() const { return obstacle_; }
  int PartitionsOf(MemberId ps) const;
  int SecondCopiesOn(MemberId ps) const;
  bool Needs(MemberId ps) const;
  // Whether the loss of that ps would send the job back to its checkpoint.
  bool HasOnlyCopyOfAny(MemberId ps, const Members& all) const;
  MemberId OwnerOf(int partition) const { return slots_[partition].owner; }
  Serial OwnershipOf(int partition) const { return slots_[partition].order.ownership(); }

  // Whether all copies are where they belong, and the reports of the ps show that.
  bool IsAtRest(const Members& ps) const;
  bool has_failed_to_copy() const { return mover_.has_failures(); }
  void CountCopies(pb::JobStatus::Copies& copies) const;

  // Changes whenever the orders of any ps do.
  Serial revision() const { return revision_; }
  void FillOrders(MemberId ps, const Members& all, pb::PsOrders& orders) const;
  const pb::Routes& routes() const { return routes_; }

  // How long to wait for a ps that is expected, before doing without it.
  absl::Duration grace() const { return grace_; }

 private:
  using Reported = pb::PsReport::Partition;

  void Observe(const Context& context, Outcome& outcome);
  // Returns whether the owner can go on.
  bool ObserveOwner(const Context& context, const Member& owner, PlacedPartition& slot,
                    Outcome& outcome);
  // Returns whether the follower is to stay.
  bool ObserveFollower(const Context& context, const PlacedPartition& slot, FollowingPs& follower);
  // Returns whether a follower has taken over.
  bool ReplaceOwner(PlacedPartition& slot, const Members& ps);
  void TellOfTakeOver(int partitions, absl::Time now);
  void Move(const Context& context, bool is_saving);
  void PublishRoutes(const Members& ps);

  // These are in recovery.cc.
  void AdoptOrphans(const Context& context, Outcome& outcome);
  std::vector<Claim> ClaimsToOrphans(const Context& context) const;
  bool MustRollBack(const Context& context, const std::vector<Claim>& claims, bool any_unclaimed,
                    Outcome& outcome);
  bool AgreeOnStep(const std::vector<Claim>& claims);
  bool IsTimeToRestore(const Context& context);
  void Adopt(const Context& context, std::vector<Claim> claims);
  void Restore(const Context& context, const std::vector<int>& partitions);
  MemberId Emptiest(const Members& ps) const;

  absl::Duration PatienceForPs(const Context& context) const;
  // For a change that the Mover has not planned.
  void OnUpset() {
    revision_ = serials_.Next();
    mover_.Replan();
  }

  bool is_inherited_ = true;  // No partition has been placed by this master.
  const absl::Duration lease_;
  const absl::Duration grace_;
  const absl::Time claims_until_;
  SerialSource& serials_;
  EventLog& events_;

  std::vector<PlacedPartition> slots_;
  Mover mover_;
  int64_t committed_version_ = 0;
  Serial revision_;
  pb::Routes routes_;
  Serial routes_drawn_at_ = 0;
  bool is_settled_ = false;

  absl::Time not_before_;  // For restores.
  std::optional<absl::Time> orphaned_at_;
  absl::Time without_ps_at_ = absl::InfinitePast();  // When there last was none.
  std::optional<absl::Time> short_of_ps_at_;
  int failed_restores_ = 0;
  std::string obstacle_;
};

}  // namespace shoal
