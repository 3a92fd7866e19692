#pragma once

#include <map>
#include <optional>
#include <set>
#include <stop_token>

#include "absl/time/time.h"
#include "lib/base/mutex.h"
#include "operator/kubernetes/client/object.h"

namespace shoal::kubernetes {

// Which job is to be looked at when. No job is ever with two threads. Thread-safe.
class WorkQueue {
 public:
  // Of several times for one job, the earliest counts.
  void Add(const ObjectName& job, absl::Time due);

  // Waits for the job that has been due longest. Nothing if it is stopped.
  std::optional<ObjectName> Take(const std::stop_token& stop);

  // Gives back what was taken.
  void Done(const ObjectName& job, absl::Time due_again);

 private:
  Mutex mutex_;
  ConditionVariable changed_;
  int64_t changes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<ObjectName, absl::Time> due_ ABSL_GUARDED_BY(mutex_);
  std::set<ObjectName> taken_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace shoal::kubernetes
