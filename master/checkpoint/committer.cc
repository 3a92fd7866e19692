#include "master/checkpoint/committer.h"

#include "lib/base/status.h"
#include "lib/checkpoint/pretrained.h"

namespace shoal {
namespace {

constexpr int kMostBlockingFailures = 3;
constexpr absl::Duration kPauseAfterFailure = absl::Seconds(1);

}  // namespace

bool Committer::CanBegin(absl::Time now) const {
  return !is_writing() && now >= failed_at_ + kPauseAfterFailure;
}

Commit& Committer::Begin(OnSuccess on_success, OnError on_error) {
  SHOAL_CHECK(!is_writing());
  callbacks_ = {std::move(on_success), std::move(on_error)};
  Commit& commit = commit_.emplace(Commit{.record = job_.committed,
                                          .doubts_number = has_failed_,
                                          .checks_files = job_.placement.has_value()});
  commit.record.set_number(job_.committed.number() + 1);
  return commit;
}

void Committer::OnCommitted(absl::StatusOr<pb::CommitRecord> committed, absl::Time now) {
  SHOAL_CHECK(is_writing());
  const Callbacks callbacks = *std::exchange(callbacks_, std::nullopt);
  has_failed_ = !committed.ok();
  if (has_failed_) {
    if (callbacks.on_error) return callbacks.on_error(committed.status(), now);
    return OnStorageFailure(committed.status(), /*blocks_the_job=*/true, now);
  }
  if (is_in_outage_) job_.events.Add(now, pb::Event::Warning, "the output can be written again");
  if (committed->best_from_version() > job_.committed.best_from_version()) {
    job_.events.Add(now, pb::Event::Warning,
                    "files of the best model so far are gone from the output; early stopping "
                    "begins anew at version %d",
                    committed->best_from_version());
  }
  failures_ = blocking_failures_ = 0;
  is_in_outage_ = job_.is_checkpoint_lost = false;
  warning_.clear();
  // Each commit is given these anew, so they would only be copied for nothing.
  committed->clear_events();
  committed->clear_history();
  committed->mutable_job()->Swap(job_.committed.mutable_job());  // It may have been edited since.
  job_.committed = *std::move(committed);
  callbacks.on_success(now);
}

void Committer::OnStorageFailure(const absl::Status& error, bool blocks_the_job, absl::Time now) {
  if (absl::IsDataLoss(error) || WarmStart::Blames(error) || BlamesPretrained(error))
    return job_.Fail(ReasonFor(error), MessageOf(error), now);
  const bool was_lost = job_.is_checkpoint_lost;
  if (IsCheckpointLost(error) && !std::exchange(job_.is_checkpoint_lost, true)) {
    return job_.events.Add(now, pb::Event::Warning, "%s; saving the whole model afresh",
                           error.message());
  }
  warning_ = absl::StrFormat(
      "%s; %s", error.message(),
      was_lost || !job_.committed.has_checkpoint()
          ? (was_lost ? "the last checkpoint is gone" : "there is no checkpoint yet")
          : absl::StrFormat("checkpoint %d is kept", job_.committed.checkpoint().number()));
  const bool is_outage = absl::IsUnavailable(error);
  if (is_outage) warning_ = "waiting for the output's storage: " + warning_;
  if (!std::exchange(is_in_outage_, is_outage) || !is_outage)
    job_.events.Add(now, pb::Event::Warning, "%s", warning_);
  failed_at_ = now;
  ++failures_;
  if (blocks_the_job && !is_outage && ++blocking_failures_ >= kMostBlockingFailures) {
    job_.Fail("StorageError", warning_ + ". Make room or mend the output, then run the job again",
              now);
  }
}

}  // namespace shoal
