#include "serve/web/follower.h"

#include "lib/base/backoff.h"

namespace shoal {
namespace {

constexpr Backoff kLoadBackoff = {.first = absl::Seconds(1), .longest = absl::Minutes(5)};

}  // namespace

const pb::CommitRecord* Follower::Choose(std::span<const pb::CommitRecord> newest_first,
                                         absl::Time now) const {
  for (const pb::CommitRecord& commit_record : newest_first) {
    if (IdOf(commit_record) == served_) break;
    const auto failed = failures_.find(IdOf(commit_record));
    if (failed == failures_.end() ||
        now >= failed->second.when + kLoadBackoff.DelayAfter(failed->second.count))
      return &commit_record;
  }
  return nullptr;
}

void Follower::OnServed(const pb::CommitRecord& commit_record) { served_ = IdOf(commit_record); }

void Follower::OnFailed(const pb::CommitRecord& commit_record, absl::Time now) {
  std::erase_if(failures_,
                [&](const auto& old) { return now > old.second.when + 2 * kLoadBackoff.longest; });
  Failure& failure = failures_[IdOf(commit_record)];
  failure = {.when = now, .count = failure.count + 1};
}

Follower::CheckpointId Follower::IdOf(const pb::CommitRecord& commit_record) {
  return {commit_record.job_id(), commit_record.checkpoint().number(),
          commit_record.checkpoint().attempt()};
}

}  // namespace shoal
