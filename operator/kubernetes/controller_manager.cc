#include "operator/kubernetes/controller_manager.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/status.h"

namespace shoal::kubernetes {
namespace {

// They mostly wait, for the API server or for a master.
constexpr int kThreads = 16;

}  // namespace

absl::StatusOr<std::unique_ptr<ControllerManager>> ControllerManager::Start(
    const OperatorOptions& options, Metrics& metrics) {
  std::unique_ptr<ControllerManager> manager(new ControllerManager(options, metrics));
  Api::Options calls{.stop = manager->stop_.get_token(),
                     .on_call = std::bind_front(&Metrics::OnApiCall, &metrics)};
  SHOAL_ASSIGN_OR_RETURN(manager->api_, Api::Connect(options.cluster, calls));
  calls.timeout += Informer::kLongestWatch;
  SHOAL_ASSIGN_OR_RETURN(manager->watch_api_, Api::Connect(options.cluster, calls));

  Cache* cache = &manager->cache_;
  for (const std::string& space :
       options.namespaces.empty() ? std::set<std::string>{""} : options.namespaces) {
    manager->Follow(kShoalJobs, space,
                    {.on_present = std::bind_front(&ControllerManager::OnJob, manager.get()),
                     .on_gone = std::bind_front(&Cache::DropJob, cache)});
    manager->Follow(kPods, space,
                    {.label_selector = kJobLabel,
                     .on_present = std::bind_front(&Cache::PutPod, cache),
                     .on_gone = std::bind_front(&Cache::DropPod, cache)});
  }
  for (int i = 0; i < kThreads; ++i)
    manager->threads_.emplace_back(&ControllerManager::Work, manager.get());
  return manager;
}

ControllerManager::~ControllerManager() { stop_.request_stop(); }

void ControllerManager::Follow(const Resource& resource, const std::string& space,
                               Informer::Options following) {
  following.path = resource.PathOf({.space = space});
  following.on_listed = [this, plural = resource.plural, path = following.path] {
    metrics_.OnList(plural);
    const MutexLock lock(mutex_);
    listed_.insert(path);
  };
  threads_.emplace_back(
      [this, following = std::move(following)] { Informer(*watch_api_, following).Run(); });
}

void ControllerManager::OnJob(Json job) {
  // Jobs that are running have their outputs before any new one is looked at.
  const Json& status = At(job, "status");
  const ObjectName name = ObjectName::Of(job);
  if (status.contains("startTime") && !status.contains("completionTime") &&
      !IsListed(kShoalJobs, name.space)) {
    claims_.Claim(name, TextAt(status, "outputLocation"));
  }
  cache_.PutJob(std::move(job));
}

bool ControllerManager::IsListed(const Resource& resource, const std::string& space) {
  const MutexLock lock(mutex_);
  return listed_.contains(resource.PathOf({.space = options_.namespaces.empty() ? "" : space}));
}

void ControllerManager::Work() {
  while (const std::optional<ObjectName> name = queue_.Take(stop_.get_token())) {
    const absl::Time began = Now();
    // Until then, what is not in the cache may well exist.
    const bool listed = IsListed(kPods, name->space) && IsListed(kShoalJobs, name->space);
    queue_.Done(*name, listed ? Pass(*name) : began + absl::Milliseconds(200));
    metrics_.OnPass(Now() - began);
  }
}

std::unique_ptr<JobController>& ControllerManager::ControllerOf(const ObjectName& name) {
  const MutexLock lock(mutex_);
  return controllers_[name];
}

absl::Time ControllerManager::Pass(const ObjectName& name) {
  Cache::View view = cache_.ViewOf(name);
  if (!view.job) {
    const MutexLock lock(mutex_);
    controllers_.erase(name);
    claims_.Release(name);
    return absl::InfiniteFuture();
  }
  std::unique_ptr<JobController>& controller = ControllerOf(name);
  try {
    if (controller && controller->uid() != TextAt(*view.job, "metadata", "uid")) {
      controller.reset();
      claims_.Release(name);
    }
    if (!controller)
      controller = std::make_unique<JobController>(*api_, claims_, options_.image, *view.job);
    return controller->Pass(std::move(view), Now());
  } catch (const Json::exception& error) {  // No job's spec may end the operator.
    LogWarning("%s/%s: %s", name.space, name.name, error.what());
    controller.reset();
    return Now() + absl::Seconds(30);
  }
}

}  // namespace shoal::kubernetes
