#pragma once

#include <map>
#include <string>

#include "lib/base/mutex.h"
#include "operator/kubernetes/client/object.h"

namespace shoal::kubernetes {

// Which job is writing to which output. Thread-safe.
class OutputClaims {
 public:
  // Returns the name of the job that has `location`, which is `job` unless another came first.
  std::string Claim(const ObjectName& job, const std::string& location) {
    const MutexLock lock(mutex_);
    return holders_.try_emplace({job.space, location}, job).first->second.name;
  }

  void Release(const ObjectName& job) {
    const MutexLock lock(mutex_);
    std::erase_if(holders_, [&](const auto& entry) { return entry.second == job; });
  }

 private:
  Mutex mutex_;
  // By namespace and location.
  std::map<std::pair<std::string, std::string>, ObjectName> holders_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace shoal::kubernetes
