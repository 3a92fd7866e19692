#include "master/checkpoint/checkpointer.h"

#include <algorithm>
#include "lib/base/backoff.h"
#include "lib/base/clock.h"

namespace shoal {
namespace {

// Masters that keep being replaced must not put the next checkpoint off for ever.
absl::Time UnsavedSince(const JobState& job, absl::Time now) {
  if (!job.follows_a_failure) return now;
  const pb::CommitRecord& stored = job.committed;
  const std::string& time = stored.has_checkpoint() || stored.events().empty()
                                ? stored.checkpoint().time()
                                : stored.events(0).time();
  return std::min(now, ParseTimestamp(time).value_or(now));
}

}  // namespace

Checkpointer::Checkpointer(JobState& job, Committer& committer, Workload& workload, absl::Time now)
    : job_(job),
      committer_(committer),
      workload_(workload),
      committed_at_(UnsavedSince(job, now)),
      pacer_(committed_at_),
      had_its_copies_at_(now) {
  if (job.follows_a_failure) pacer_.OnLoss(now);
}

void Checkpointer::Advance(absl::Time now) {
  using Kind = SaveAttempt::Kind;
  WatchMerge(now);
  if (const auto copies = job_.Copies(); !copies || copies->coming() == 0) had_its_copies_at_ = now;
  if (job_.save) return Collect(now);
  if (!job_.placement || !job_.placement->settled() || !IsWanted(now) || !job_.placement->MaySave())
    return;
  const bool is_hurried = job_.stopping_since || job_.members.has_leaving_ps();
  const Kind kind = job_.is_checkpoint_lost         ? Kind::kAfresh
                    : workload_.save_needs().merges ? Kind::kMerged
                    : is_hurried                    ? Kind::kHurried
                                                    : Kind::kOrdinary;
  job_.hand_over.WantNoCheckpoint();
  workload_.OnSaveBegun(
      job_.save.emplace(job_.serials.Next(), kind, job_.committed, *job_.placement, now));
}

void Checkpointer::WatchMerge(absl::Time now) {
  const absl::Status merged =
      job_.merger.Observe(job_.members.ps(), job_.committed.checkpoint(), now);
  if (merged.ok()) return;
  job_.is_checkpoint_lost = job_.is_checkpoint_lost || absl::IsDataLoss(merged);
  job_.events.Add(now, pb::Event::Warning, "%s; %s", merged.message(),
                  absl::IsDataLoss(merged) ? "saving the whole model afresh"
                                           : "the checkpoint's files are merged later");
}

bool Checkpointer::IsWanted(absl::Time now) const {
  if (job_.hand_over.IsPressing(now)) return job_.hand_over.WantsCheckpoint(now);
  return IsDue(now) || IsUrgent(now);
}

bool Checkpointer::IsDue(absl::Time now) const {
  const absl::Duration interval =
      std::min(absl::Seconds(job_.spec().checkpoint().every_seconds()), pacer_.Interval(now));
  const Workload::SaveNeeds needs = workload_.save_needs();
  const Backoff retries = {.first = absl::Seconds(1), .longest = interval};
  // A first save at once would publish a run's first few records before a gate could judge them.
  const absl::Time last = saved_as_of_ == absl::InfinitePast() ? committed_at_ : saved_as_of_;
  // A save holds new copies up, and they protect more for less. So they go first, for a while.
  const bool gives_way = had_its_copies_at_ < now && now < had_its_copies_at_ + interval;
  return ((now >= committed_at_ + interval && !gives_way) ||
          (needs.every && now >= last + *needs.every)) &&
         now >= committer_.failed_at() + retries.DelayAfter(committer_.failures()) &&
         (job_.progress.version != job_.committed.checkpoint().version() ||
          needs.has_unsaved_state);
}

bool Checkpointer::IsUrgent(absl::Time now) const {
  const std::optional<absl::Time>& leave_at = job_.last_ps_leave_at;
  return workload_.save_needs().is_urgent || job_.stopping_since || job_.is_checkpoint_lost ||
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
  if (workload_.save_needs().merges) job_.merger.AddTo(commit.record, job_.serials);
  workload_.OnSaveCollected(commit.record);
}

void Checkpointer::OnSaved(absl::Time began, absl::Time now) {
  saved_as_of_ = began;
  committed_at_ = now;
  pacer_.OnSaved(now - began);
  workload_.OnSaveCommitted();
  const pb::Checkpoint& checkpoint = job_.committed.checkpoint();
  // The snapshots may be ahead of what the ps last reported.
  if (checkpoint.version() >= job_.progress.version) {
    job_.progress.version = checkpoint.version();
    job_.progress.ledger = Ledger(checkpoint.ledger());
  }
  const Workload::SaveNeeds needs = workload_.save_needs();
  if (needs.merges && job_.placement->settled() && !job_.stopping_since)
    job_.merger.Consider(job_.committed, *job_.placement, job_.serials, now);
  // A line each second would drown all others.
  if (needs.every && now < told_at_ + absl::Seconds(job_.spec().checkpoint().every_seconds()))
    return;
  told_at_ = now;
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
