#include "operator/kubernetes/client/cache.h"

#include "lib/base/clock.h"

namespace shoal::kubernetes {
namespace {

// Changes come in bursts, and one pass can deal with a whole burst.
constexpr absl::Duration kGather = absl::Milliseconds(20);

}  // namespace

void Cache::PutJob(Json job) {
  const ObjectName name = ObjectName::Of(job);
  const MutexLock lock(mutex_);
  std::shared_ptr<const Json>& known = jobs_[name];
  // The operator's own writes of the status are no news.
  const bool is_news =
      !known || std::ranges::any_of(std::array{"uid", "generation"}, [&](const char* key) {
        return At(*known, "metadata", key) != At(job, "metadata", key);
      });
  known = std::make_shared<Json>(std::move(job));
  if (is_news) queue_.Add(name, Now());
}

void Cache::DropJob(const ObjectName& name) {
  const MutexLock lock(mutex_);
  jobs_.erase(name);
  queue_.Add(name, Now());
}

void Cache::PutPod(const Json& object) {
  const Pod pod = Pod::From(object);
  const MutexLock lock(mutex_);
  pods_.insert_or_assign(pod.name, pod);
  queue_.Add({pod.name.space, pod.job}, Now() + kGather);
}

void Cache::DropPod(const ObjectName& name) {
  const MutexLock lock(mutex_);
  if (const auto dropped = pods_.extract(name))
    queue_.Add({name.space, dropped.mapped().job}, Now() + kGather);
}

Cache::View Cache::ViewOf(const ObjectName& job) const {
  const MutexLock lock(mutex_);
  View view;
  if (const auto found = jobs_.find(job); found != jobs_.end()) view.job = found->second;
  const std::string prefix = job.name + "-";
  for (auto pod = pods_.lower_bound({job.space, prefix});
       pod != pods_.end() && pod->first.space == job.space && pod->first.name.starts_with(prefix);
       ++pod) {
    view.pods.push_back(pod->second);
  }
  return view;
}

std::map<std::string, int> Cache::CountJobsByPhase() const {
  const MutexLock lock(mutex_);
  std::map<std::string, int> counts;
  for (const auto& [name, job] : jobs_) {
    const std::string phase = TextAt(*job, "status", "phase");
    ++counts[phase.empty() ? "Pending" : phase];
  }
  return counts;
}

}  // namespace shoal::kubernetes
