#pragma once

#include <string>

#include "master/checkpoint/committer.h"
#include "master/checkpoint/save_pacer.h"
#include "master/job_state.h"
#include "master/workload/workload.h"

namespace shoal {

// Decides when the model is saved, has the ps write their snapshots, and commits those as a
// checkpoint. The workload says what it needs, and adds its own state. Pure.
class Checkpointer {
 public:
  // All three must outlive this.
  Checkpointer(JobState& job, Committer& committer, Workload& workload, absl::Time now);

  // Begins a save if one is due, or commits the present one if it is complete. This and FallBack()
  // need the Committer to be able to take a commit.
  void Advance(absl::Time now);

  // Gives up the job's checkpoint, which has this damage, for the newest intact one before it.
  void FallBack(const std::string& damage, absl::Time now);

  // A ps has been lost with the only copy of a partition. The more often that happens, the more
  // often it saves.
  void OnLoss(absl::Time now) { pacer_.OnLoss(now); }

  // Whether all that the model had at that time, and that is to be kept, is in a checkpoint.
  bool HasSaved(absl::Time time) const { return saved_as_of_ >= time || !job_.placement; }

 private:
  void WatchMerge(absl::Time now);
  bool IsWanted(absl::Time now) const;
  bool IsDue(absl::Time now) const;
  bool IsUrgent(absl::Time now) const;
  void Collect(absl::Time now);
  void OnSaved(absl::Time began, absl::Time now);
  void OnSaveFailed(const absl::Status& error, absl::Time now);

  JobState& job_;
  Committer& committer_;
  Workload& workload_;
  absl::Time committed_at_;  // When the last checkpoint was, or the job began.
  SavePacer pacer_;
  absl::Time had_its_copies_at_;                   // When the job last awaited no second copy.
  absl::Time told_at_ = absl::InfinitePast();      // Of the last event for a checkpoint.
  absl::Time saved_as_of_ = absl::InfinitePast();  // When the last complete save was begun.
};

}  // namespace shoal
