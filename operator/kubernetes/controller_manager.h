#pragma once

#include <map>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include "lib/base/mutex.h"
#include "operator/kubernetes/client/informer.h"
#include "operator/kubernetes/job_controller.h"
#include "operator/kubernetes/metrics.h"
#include "operator/kubernetes/operator.h"

namespace shoal::kubernetes {

// Runs every job, for one term as the leader. Each term begins from fresh lists, so it never acts
// on what it knew before another led.
class ControllerManager {
 public:
  static absl::StatusOr<std::unique_ptr<ControllerManager>> Start(const OperatorOptions& options,
                                                                  Metrics& metrics);

  // Cuts short the calls that are under way.
  ~ControllerManager();

  std::map<std::string, int> CountJobsByPhase() const { return cache_.CountJobsByPhase(); }

 private:
  ControllerManager(const OperatorOptions& options, Metrics& metrics)
      : options_(options), metrics_(metrics) {}

  void Follow(const Resource& resource, const std::string& space, Informer::Options following);
  void OnJob(Json job);
  bool IsListed(const Resource& resource, const std::string& space);
  void Work();
  // Null until the job's first pass. The queue gives a job to one thread at a time, so the result
  // is used without the lock.
  std::unique_ptr<JobController>& ControllerOf(const ObjectName& name);
  absl::Time Pass(const ObjectName& name);

  const OperatorOptions& options_;
  Metrics& metrics_;
  std::stop_source stop_;
  std::unique_ptr<Api> api_;
  std::unique_ptr<Api> watch_api_;  // Its calls may last as long as a watch.
  WorkQueue queue_;
  Cache cache_{queue_};
  OutputClaims claims_;

  Mutex mutex_;
  std::set<std::string> listed_ ABSL_GUARDED_BY(mutex_);  // The paths of the collections.
  std::map<ObjectName, std::unique_ptr<JobController>> controllers_ ABSL_GUARDED_BY(mutex_);

  std::vector<std::jthread> threads_;
};

}  // namespace shoal::kubernetes
