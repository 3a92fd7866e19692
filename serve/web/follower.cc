#include "serve/web/follower.h"

#include "lib/base/backoff.h"

namespace shoal {
namespace {

constexpr Backoff kLoadBackoff = {.first = absl::Seconds(1), .longest = absl::Minutes(5)};

}  // namespace

const pb::Manifest* Follower::Choose(std::span<const pb::Manifest> newest_first,
                                     absl::Time now) const {
  for (const pb::Manifest& manifest : newest_first) {
    if (IdOf(manifest) == served_) break;
    const auto failed = failures_.find(IdOf(manifest));
    if (failed == failures_.end() ||
        now >= failed->second.when + kLoadBackoff.DelayAfter(failed->second.count))
      return &manifest;
  }
  return nullptr;
}

void Follower::OnServed(const pb::Manifest& manifest) { served_ = IdOf(manifest); }

void Follower::OnFailed(const pb::Manifest& manifest, absl::Time now) {
  std::erase_if(failures_,
                [&](const auto& old) { return now > old.second.when + 2 * kLoadBackoff.longest; });
  Failure& failure = failures_[IdOf(manifest)];
  failure = {.when = now, .count = failure.count + 1};
}

Follower::CheckpointId Follower::IdOf(const pb::Manifest& manifest) {
  return {manifest.job_id(), manifest.checkpoint().number(), manifest.checkpoint().attempt()};
}

}  // namespace shoal
