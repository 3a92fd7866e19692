#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "operator/kubernetes/client/informer.h"
#include "operator/kubernetes/job_controller.h"
#include "operator/kubernetes/metrics.h"
#include "operator/kubernetes/operator.h"

namespace shoal::kubernetes {

// Runs every job, for one term as the leader. Each term begins from fresh lists, so it never acts
// on what it knew before another led.
class Fleet {
 public:
  static absl::StatusOr<std::unique_ptr<Fleet>> Start(const OperatorOptions& options,
                                                      Metrics& metrics);

  // Cuts short the calls that are under way.
  ~Fleet();

  std::map<std::string, int> CountJobsByPhase() const { return cache_.CountJobsByPhase(); }

 private:
  Fleet(const OperatorOptions& options, Metrics& metrics) : options_(options), metrics_(metrics) {}

  void Follow(const Resource& resource, const std::string& space, Informer::Options following);
  void OnJob(Json job);
  bool IsListed(const Resource& resource, const std::string& space);
  void Work();
  absl::Time Pass(const ObjectName& name);

  const OperatorOptions& options_;
  Metrics& metrics_;
  std::stop_source stop_;
  std::unique_ptr<Api> api_;
  std::unique_ptr<Api> patient_api_;  // For watches.
  WorkQueue queue_;
  Cache cache_{queue_};
  OutputClaims claims_;

  std::mutex mutex_;
  std::set<std::string> listed_;  // Paths.
  // The queue gives each to one thread at a time, so only the map needs `mutex_`.
  std::map<ObjectName, std::unique_ptr<JobController>> controllers_;

  std::vector<std::jthread> threads_;
};

}  // namespace shoal::kubernetes
