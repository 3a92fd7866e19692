#include "operator/kubernetes/fleet.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/status.h"

namespace shoal::kubernetes {
namespace {

// They mostly wait, for the API server or for a master.
constexpr int kThreads = 16;

}  // namespace

absl::StatusOr<std::unique_ptr<Fleet>> Fleet::Start(const OperatorOptions& options,
                                                    Metrics& metrics) {
  std::unique_ptr<Fleet> fleet(new Fleet(options, metrics));
  Api::Options calls{.stop = fleet->stop_.get_token(),
                     .on_call = std::bind_front(&Metrics::OnApiCall, &metrics)};
  SHOAL_ASSIGN_OR_RETURN(fleet->api_, Api::Connect(options.cluster, calls));
  calls.timeout += Informer::kLongestWatch;
  SHOAL_ASSIGN_OR_RETURN(fleet->patient_api_, Api::Connect(options.cluster, calls));

  Cache* cache = &fleet->cache_;
  for (const std::string& space :
       options.namespaces.empty() ? std::set<std::string>{""} : options.namespaces) {
    fleet->Follow(kShoalJobs, space,
                  {.on_present = std::bind_front(&Fleet::OnJob, fleet.get()),
                   .on_gone = std::bind_front(&Cache::DropJob, cache)});
    fleet->Follow(kPods, space,
                  {.label_selector = kJobLabel,
                   .on_present = std::bind_front(&Cache::PutPod, cache),
                   .on_gone = std::bind_front(&Cache::DropPod, cache)});
  }
  for (int i = 0; i < kThreads; ++i) fleet->threads_.emplace_back(&Fleet::Work, fleet.get());
  return fleet;
}

Fleet::~Fleet() { stop_.request_stop(); }

void Fleet::Follow(const Resource& resource, const std::string& space,
                   Informer::Options following) {
  following.path = resource.PathOf({.space = space});
  following.on_listed = [this, plural = resource.plural, path = following.path] {
    metrics_.OnList(plural);
    const std::scoped_lock lock(mutex_);
    listed_.insert(path);
  };
  threads_.emplace_back(
      [this, following = std::move(following)] { Informer(*patient_api_, following).Run(); });
}

void Fleet::OnJob(Json job) {
  // Jobs that are running have their outputs before any new one is looked at.
  const Json& status = At(job, "status");
  const ObjectName name = ObjectName::Of(job);
  if (status.contains("startTime") && !status.contains("completionTime") &&
      !IsListed(kShoalJobs, name.space)) {
    claims_.Claim(name, TextAt(status, "outputLocation"));
  }
  cache_.PutJob(std::move(job));
}

bool Fleet::IsListed(const Resource& resource, const std::string& space) {
  const std::scoped_lock lock(mutex_);
  return listed_.contains(resource.PathOf({.space = options_.namespaces.empty() ? "" : space}));
}

void Fleet::Work() {
  while (const std::optional<ObjectName> name = queue_.Take(stop_.get_token())) {
    const absl::Time began = Now();
    // Until then, what is not in the cache may well exist.
    const bool listed = IsListed(kPods, name->space) && IsListed(kShoalJobs, name->space);
    queue_.Done(*name, listed ? Pass(*name) : began + absl::Milliseconds(200));
    metrics_.OnPass(Now() - began);
  }
}

absl::Time Fleet::Pass(const ObjectName& name) {
  Cache::View view = cache_.ViewOf(name);
  std::unique_lock lock(mutex_);
  if (!view.job) {
    controllers_.erase(name);
    claims_.Release(name);
    return absl::InfiniteFuture();
  }
  std::unique_ptr<JobController>& controller = controllers_[name];
  lock.unlock();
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
