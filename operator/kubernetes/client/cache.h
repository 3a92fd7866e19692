#pragma once

#include <map>
#include <memory>
#include <vector>

#include "lib/base/mutex.h"
#include "operator/kubernetes/client/work_queue.h"
#include "operator/kubernetes/pod.h"

namespace shoal::kubernetes {

// The jobs and pods that the informers have reported. Each change that may call for something puts
// the job into `queue`. Thread-safe.
class Cache {
 public:
  struct View {
    std::shared_ptr<const Json> job;  // Null if there is none.
    std::vector<Pod> pods;            // All whose names begin with the job's, whoever owns them.
  };

  explicit Cache(WorkQueue& queue) : queue_(queue) {}

  void PutJob(Json job);
  void DropJob(const ObjectName& name);
  void PutPod(const Json& object);
  void DropPod(const ObjectName& name);

  View ViewOf(const ObjectName& job) const;
  std::map<std::string, int> CountJobsByPhase() const;

 private:
  WorkQueue& queue_;
  mutable Mutex mutex_;
  std::map<ObjectName, std::shared_ptr<const Json>> jobs_ ABSL_GUARDED_BY(mutex_);
  std::map<ObjectName, Pod> pods_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace shoal::kubernetes
