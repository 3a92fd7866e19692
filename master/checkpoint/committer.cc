#include "master/checkpoint/committer.h"

#include "lib/base/status.h"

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
  Commit& commit = commit_.emplace(Commit{.record = job_.committed});
  commit.record.set_number(job_.committed.number() + 1);
  return commit;
}

void Committer::OnCommitted(absl::StatusOr<pb::CommitRecord> committed, absl::Time now) {
  SHOAL_CHECK(is_writing());
  const Callbacks callbacks = *std::exchange(callbacks_, std::nullopt);
  if (!committed.ok()) {
    if (callbacks.on_error) return callbacks.on_error(committed.status(), now);
    return OnStorageFailure(committed.status(), /*blocks_the_job=*/true, now);
  }
  blocking_failures_ = 0;
  warning_.clear();
  committed->mutable_job()->Swap(job_.committed.mutable_job());  // It may have been edited since.
  job_.committed = *std::move(committed);
  callbacks.on_success(now);
}

void Committer::OnStorageFailure(const absl::Status& error, bool blocks_the_job, absl::Time now) {
  if (absl::IsDataLoss(error) || WarmStart::Blames(error))
    return job_.Fail(ReasonFor(error), MessageOf(error), now);
  warning_ = absl::StrFormat(
      "%s; %s", error.message(),
      job_.committed.has_checkpoint()
          ? absl::StrFormat("checkpoint %d is kept", job_.committed.checkpoint().number())
          : "there is no checkpoint yet");
  job_.events.Add(now, pb::Event::Warning, "%s", warning_);
  failed_at_ = now;
  if (blocks_the_job && ++blocking_failures_ >= kMostBlockingFailures) {
    job_.Fail("StorageError", warning_ + ". Make room or mend the output, then run the job again",
              now);
  }
}

}  // namespace shoal
