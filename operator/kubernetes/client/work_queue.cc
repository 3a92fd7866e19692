#include "operator/kubernetes/client/work_queue.h"

#include "lib/base/clock.h"

namespace shoal::kubernetes {

void WorkQueue::Add(const ObjectName& job, absl::Time due) {
  const MutexLock lock(mutex_);
  if (due != absl::InfiniteFuture()) {
    absl::Time& earliest = due_.try_emplace(job, due).first->second;
    earliest = std::min(earliest, due);
  }
  ++changes_;
  changed_.notify_all();
}

std::optional<ObjectName> WorkQueue::Take(const std::stop_token& stop) {
  const MutexLock lock(mutex_);
  while (!stop.stop_requested()) {
    const ObjectName* next = nullptr;
    absl::Time earliest = absl::InfiniteFuture();
    for (const auto& [job, due] : due_) {
      if (due >= earliest || taken_.contains(job)) continue;
      next = &job;
      earliest = due;
    }
    if (earliest <= Now()) {
      ObjectName job = *next;
      due_.erase(job);
      taken_.insert(job);
      return job;
    }
    changed_.wait_until(mutex_, stop, ToSteady(earliest), [&, seen = changes_] {
      mutex_.AssertHeld();
      return changes_ != seen;
    });
  }
  return std::nullopt;
}

void WorkQueue::Done(const ObjectName& job, absl::Time due_again) {
  {
    const MutexLock lock(mutex_);
    taken_.erase(job);
  }
  Add(job, due_again);
}

}  // namespace shoal::kubernetes
