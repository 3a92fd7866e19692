#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/store/ledger.h"
#include "master/event_log.h"
#include "master/membership/membership.h"
#include "proto/checkpoint.pb.h"
#include "proto/control.pb.h"

namespace shoal {

// Which ps owns which partition, and under which ownership number. Pure.
//
// A partition with no live owner is an orphan, as all are to a new master. An orphan goes to the ps
// that holds its newest copy, or else is restored from the last checkpoint. Otherwise partitions
// move one at a time: the new owner fetches from the old, which freezes, and then the routes
// switch. Every change of hands draws a new ownership number.
class Placement {
 public:
  // What a workload needs of partitions that are claimed or restored.
  struct Policy {
    // All partitions take each step together, so they can only be restored together.
    bool is_sync = false;
    // They follow a journal, which cannot be replayed, and whose newest part dies with its master.
    bool has_journal = false;
    // A copy at a higher version belongs to a history that the job has given up.
    int64_t highest_version = 0;
  };
  struct Context {
    Policy policy;
    const Members& ps;
    const pb::CommitRecord& commit_record;  // The committed one.
    int desired_ps;
    // This is false while a commit record is being written, which may replace the checkpoint.
    bool may_restore;
    bool may_move;
    absl::Time now;
    bool needs_every_ps = false;  // Fewer might run out of memory.
  };
  struct Outcome {
    bool voids_assignments = false;
    bool rolled_back = false;            // All partitions are returning to the checkpoint.
    std::optional<std::string> damage;   // The checkpoint cannot be read.
    std::optional<std::string> failure;  // Restoring keeps failing for another reason.
  };

  // `claims_until` is the earliest that a partition is restored, rather than claimed.
  Placement(const pb::CommitRecord& commit_record, SerialSource& serials, EventLog& events,
            absl::Time claims_until);

  Outcome Update(const Context& context);

  // Makes orphans of all partitions, and refuses every copy that exists.
  void DiscardAll();

  // Whether every partition is being served, and none is moving. The next four need that.
  bool settled() const { return routes_.owners_size() > 0 && !move_; }
  Ledger CommonLedger(const Members& ps) const;
  int64_t LowestVersion() const;
  int64_t LowestSequence() const;

  // Sync mode: commits the next step if it is staged everywhere.
  void CommitStepIfStaged();
  int64_t committed_version() const { return committed_version_; }

  bool has_orphans() const { return orphaned_at_.has_value(); }
  // The error of a restore that waits for the storage to come back, if there is one.
  const std::string& obstacle() const { return obstacle_; }
  int PartitionsOf(MemberId ps) const;
  bool Needs(MemberId ps) const { return PartitionsOf(ps) > 0 || (move_ && move_->to == ps); }
  MemberId OwnerOf(int partition) const { return slots_[partition].owner; }
  Serial OwnershipOf(int partition) const { return slots_[partition].order.ownership(); }

  // Changes whenever the orders of any ps do.
  Serial revision() const { return revision_; }
  void FillOrders(MemberId ps, pb::PsOrders& orders) const;
  const pb::Routes& routes() const { return routes_; }

  // How long to wait for a ps that is expected, before doing without it.
  absl::Duration grace() const { return grace_; }

 private:
  using Reported = pb::PsReport::Partition;

  struct Slot {
    MemberId owner = 0;
    pb::PsOrders::Partition order;  // An orphan keeps its last ownership: no older copy counts.
    bool confirmed = false;         // The owner has it, under that ownership.
    int64_t version = 0;
    bool staged = false;
    int64_t sequence = 0;
  };
  struct Move {
    MemberId to;
    pb::PsOrders::Partition order;
  };
  struct Claim {
    MemberId ps = 0;
    const Reported* copy = nullptr;
  };

  void Observe(const Context& context, Outcome& outcome);
  void FollowMove(const Context& context);
  void AdoptOrphans(const Context& context, Outcome& outcome);
  bool MustRollBack(const Policy& policy, const std::vector<Claim>& claims, bool any_unclaimed);
  Claim BestClaim(const Context& context, int partition) const;
  bool AgreeOnStep(const std::vector<Claim>& claims);
  void Restore(const Context& context, const std::vector<int>& partitions);
  void Rebalance(const Context& context);
  void PublishRoutes(const Members& ps);

  absl::Duration PatienceForPs(const Context& context) const;
  Slot& Assign(int partition, MemberId owner);
  void Orphan(Slot& slot);
  std::optional<MemberId> Emptiest(const Members& ps) const;

  bool is_inherited_ = true;  // No partition has been placed by this master.
  const absl::Duration grace_;
  SerialSource& serials_;
  EventLog& events_;

  std::vector<Slot> slots_;
  std::optional<Move> move_;
  int64_t committed_version_ = 0;
  Serial revision_;
  pb::Routes routes_;
  Serial routes_drawn_at_ = 0;

  absl::Time not_before_;  // For restores.
  std::optional<absl::Time> orphaned_at_;
  absl::Time without_ps_at_ = absl::InfinitePast();  // When there last was none.
  absl::Time next_move_ = absl::InfinitePast();
  std::optional<absl::Time> short_of_ps_at_;
  int moved_ = 0;  // In the present series.
  int failed_restores_ = 0;
  std::string obstacle_;
};

}  // namespace shoal
