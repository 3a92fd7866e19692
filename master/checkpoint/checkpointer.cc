#include "master/checkpoint/checkpointer.h"

#include <algorithm>

namespace shoal {

void Checkpointer::Advance(absl::Time now) {
  if (!workload_.save_needs().model_may_change) return;
  if (job_.save) return Collect(now);
  if (job_.placement->settled() && (IsDue(now) || IsUrgent(now)))
    workload_.OnSaveBegun(
        job_.save.emplace(job_.serials.Next(), job_.committed, *job_.placement, now));
}

bool Checkpointer::IsDue(absl::Time now) const {
  const absl::Time last_try = std::max(committed_at_, committer_.failed_at());
  return now >= last_try + absl::Seconds(job_.spec().checkpoint().every_seconds()) &&
         (job_.progress.version != job_.committed.checkpoint().version() ||
          workload_.save_needs().has_unsaved_state);
}

bool Checkpointer::IsUrgent(absl::Time now) const {
  const std::optional<absl::Time>& leave_at = job_.last_ps_leave_at;
  return workload_.save_needs().is_urgent || job_.stopping_since ||
         (leave_at && now >= *leave_at && saved_as_of_ < *leave_at);
}

void Checkpointer::Collect(absl::Time now) {
  std::optional<absl::StatusOr<pb::Checkpoint>> collected =
      job_.save->Collect(job_.members.ps(), now);
  if (!collected) return;
  const absl::Time began = job_.save->began();
  job_.save.reset();
  if (!collected->ok()) return OnSaveFailed(collected->status(), now);
  pb::Checkpoint& checkpoint = **collected;

  // An output that has a checkpoint refuses other data. So a job that fails before it has trained
  // anything leaves none, and can be run again once its data is mended.
  if (job_.pending_failure && Ledger(checkpoint.ledger()).batches() == 0) {
    saved_as_of_ = began;
    return;
  }
  Commit& commit = committer_.Begin(
      [this, began](absl::Time then) { OnSaved(began, then); },
      [this](const absl::Status& error, absl::Time then) { OnSaveFailed(error, then); });
  *commit.record.mutable_checkpoint() = std::move(checkpoint);
  workload_.OnSaveCollected(commit.record);
}

void Checkpointer::OnSaved(absl::Time began, absl::Time now) {
  saved_as_of_ = began;
  committed_at_ = now;
  workload_.OnSaveCommitted();
  const pb::Checkpoint& checkpoint = job_.committed.checkpoint();
  // The snapshots may be ahead of what the ps last reported.
  if (checkpoint.version() >= job_.progress.version) {
    job_.progress.version = checkpoint.version();
    job_.progress.ledger = Ledger(checkpoint.ledger());
  }
  job_.events.Add(now, pb::Event::Checkpointed, "saved checkpoint %d, at version %d",
                  checkpoint.number(), VersionOf(checkpoint));
}

void Checkpointer::OnSaveFailed(const absl::Status& error, absl::Time now) {
  committer_.OnStorageFailure(error, /*blocks_the_job=*/IsUrgent(now), now);
}

void Checkpointer::FallBack(const std::string& damage, absl::Time now) {
  job_.events.Add(now, pb::Event::Warning, "%s", damage);
  Commit& commit = committer_.Begin([this](absl::Time then) {
    const pb::Checkpoint& checkpoint = job_.committed.checkpoint();
    job_.events.Add(then, pb::Event::Warning, "falling back to checkpoint %d, at version %d",
                    checkpoint.number(), VersionOf(checkpoint));
    job_.progress.is_confirmed = false;
    job_.placement->DiscardAll();
    workload_.OnFallBack();
  });
  commit.damage = damage;
}

}  // namespace shoal
