#include "master/stall_watch.h"

#include "master/status.h"

namespace shoal {
namespace {

constexpr absl::Duration kShortStall = absl::Seconds(3);
constexpr absl::Duration kLongStall = absl::Seconds(30);

}  // namespace

void StallWatch::Update(absl::Time now) {
  const bool is_settled = job_.placement && job_.placement->settled();
  const int64_t reached = job_.progress.ledger.batches() + job_.committed.version_done() +
                          (is_settled ? 1 + job_.placement->LowestSequence() : 0);
  if (std::exchange(reached_, reached) != reached) active_at_ = now;
  // A job that waits for records is not stuck, even if it was further before a rollback.
  const bool is_idle = ActivityOf(job_, workload_) == kWaiting;
  if (is_idle) active_at_ = now;
  if (reached > farthest_ || is_idle) {
    farthest_ = reached;
    progressed_at_ = now;
    ps_lost_ = 0;
    has_warned_ = false;
  }
  cause_.clear();
  if (now < progressed_at_ + kShortStall) return;
  cause_ = FindObstacle();
  if (!cause_.empty() && !std::exchange(has_warned_, true))
    job_.events.Add(now, pb::Event::Warning, "%s", cause_);
  if (cause_.empty()) cause_ = FindShortage();
  if (!cause_.empty()) {
    active_at_ = now;
  } else if (now >= active_at_ + kLongStall) {
    cause_ = FindSlowness();
  } else if (is_settled && reached < farthest_) {
    cause_ = "training again what was lost since the last checkpoint";
  }
}

std::string StallWatch::FindObstacle() const {
  if (job_.placement && !job_.placement->obstacle().empty())
    return "waiting to restore the model: " + job_.placement->obstacle();
  if (ps_lost_ >= 2) {
    return absl::StrFormat(
        "a ps has been lost %d times since the model last got further; unless something else kills "
        "them, they need more memory",
        ps_lost_);
  }
  if (job_.placement && job_.placement->has_orphans()) return "";  // No worker can get on then.
  for (const auto& [id, worker] : job_.members.workers()) {
    if (!worker.report.obstacle().empty())
      return absl::StrFormat("%s is waiting: %s", worker.name(), worker.report.obstacle());
  }
  return "";
}

std::string StallWatch::FindShortage() const {
  if (ActivityOf(job_, workload_) == "paused") return "the job is scaled to 0 workers";
  if (job_.placement && job_.members.ps().empty()) return "waiting for a ps to join";
  if (job_.autoscaler.holds_training()) return "a ps is nearly full; waiting for more to join";
  if (workload_.stage() != nullptr && job_.members.workers().empty())
    return "waiting for a worker to join";
  return "";
}

// Indexing a large file and a user's own program may rightly go for long without a sign.
std::string StallWatch::FindSlowness() const {
  const std::string_view activity = ActivityOf(job_, workload_);
  const std::string how_long = " for over " + absl::FormatDuration(kLongStall);
  if (activity == "restoring") return "the ps have been loading the model" + how_long;
  if (activity == "saving" || activity == "suspending")
    return "a checkpoint has been in the making" + how_long + "; the output may be slow or away";
  if (activity == "indexing" || workload_.stage() == nullptr) return "";
  return "no worker has got further" + how_long +
         "; the data's storage may be slow or away, or the model's code may be stuck";
}

}  // namespace shoal
