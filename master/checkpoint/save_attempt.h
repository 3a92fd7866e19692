#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "master/membership/membership.h"
#include "master/placement/placement.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// One try at a checkpoint: one copy of each partition is saved, and the snapshots are
// gathered. They count for nothing until a commit record names them. Pure.
class SaveAttempt {
 public:
  enum class Kind {
    kOrdinary,
    kHurried,  // Time is short, so new bases are put off if they can be.
    kMerged,   // Its increments are merged in the background, so it hardly ever needs bases.
    kAfresh,   // It builds on no earlier file.
  };

  // `placement` is settled, and must outlive this.
  SaveAttempt(Serial attempt, Kind kind, const pb::CommitRecord& committed,
              const Placement& placement, absl::Time now);

  // Stores a program's journal with the checkpoint. The ps must not follow it beyond sequence()
  // until all have pinned.
  void Include(const pb::JournalState& journal) {
    *parent_.mutable_journal() = journal;
    orders_.set_sequence(journal.sequence());
  }
  int64_t sequence() const { return parent_.journal().sequence(); }

  // The final model is written in full, so that it needs no earlier file. These say that this save
  // is final, or that it is for each partition that has reached `version`.
  void MakeFinal() { orders_.clear_parents(); }
  void MakeFinalAt(int64_t version) { orders_.set_final_version(version); }

  const pb::PsOrders::Save& orders() const { return orders_; }
  absl::Time began() const { return began_; }

  // A partition has changed hands since, so this attempt cannot finish.
  bool IsObsolete() const { return placement_.revision() != placement_revision_; }

  bool AllPinned(const Members& ps) const;

  // Returns nothing while some ps is still writing.
  std::optional<absl::StatusOr<pb::Checkpoint>> Collect(const Members& ps, absl::Time now) const;

 private:
  const Placement& placement_;
  const Serial placement_revision_;
  const absl::Time began_;
  pb::Checkpoint parent_;
  pb::PsOrders::Save orders_;
};

}  // namespace shoal
