#include "serve/web/follower.h"

namespace shoal {

const pb::Manifest* Follower::Choose(std::span<const pb::Manifest> newest_first,
                                     absl::Time now) const {
  for (const pb::Manifest& manifest : newest_first) {
    if (IdOf(manifest) == served_) break;
    const auto failed = failures_.find(IdOf(manifest));
    if (failed == failures_.end() || now >= failed->second.when + failed->second.wait)
      return &manifest;
  }
  return nullptr;
}

void Follower::OnServed(const pb::Manifest& manifest) { served_ = IdOf(manifest); }

void Follower::OnFailed(const pb::Manifest& manifest, absl::Time now) {
  constexpr absl::Duration kShortestWait = absl::Seconds(1);
  constexpr absl::Duration kLongestWait = absl::Minutes(5);
  std::erase_if(failures_,
                [&](const auto& old) { return now > old.second.when + 2 * kLongestWait; });
  Failure& failure = failures_[IdOf(manifest)];
  failure = {now, std::clamp(2 * failure.wait, kShortestWait, kLongestWait)};
}

Follower::CheckpointId Follower::IdOf(const pb::Manifest& manifest) {
  return {manifest.job_id(), manifest.checkpoint().number(), manifest.checkpoint().attempt()};
}

}  // namespace shoal
