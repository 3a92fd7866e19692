#include "operator/kubernetes/job_pods.h"

#include "absl/strings/str_cat.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/spec.h"

namespace shoal::kubernetes {
namespace {

using State = Instance::State;

constexpr absl::Duration kTrustUnseen = absl::Seconds(2);
constexpr absl::Duration kTimeToConfirm = absl::Seconds(10);
constexpr absl::Duration kSlowStart = absl::Seconds(30);
constexpr int kCrashedPodsKept = 3;

// How many crashes came after this pod's, if it had one.
std::optional<int64_t> CrashesSince(const Pod& pod, const Reconciler::Crashes& crashes) {
  const auto crash = std::find_if(crashes.rbegin(), crashes.rend(),
                                  [&](const auto& one) { return one.uid() == pod.instance.uid; });
  if (crash == crashes.rend()) return std::nullopt;
  return crash - crashes.rbegin();
}

}  // namespace

JobPods::JobPods(Api& api, Events& events, const ShoalJob& job)
    : api_(api),
      events_(events),
      job_(job),
      nodes_(events, HeartbeatFor(LeaseOf(job.settings().spec()))) {}

void JobPods::Observe(std::vector<Pod> cached, const Reconciler::Crashes& crashes, absl::Time now) {
  std::map<ObjectName, Pod> all;
  for (Pod& pod : cached) all[ObjectName(pod.name)] = std::move(pod);
  // The cache lags. Were a new pod missed, another would be started in its place.
  for (auto entry = unseen_.begin(); entry != unseen_.end();) {
    auto& [name, unseen] = *entry;
    bool settled =
        unseen.pod && all.contains(name) && all.at(name).instance.uid == unseen.pod->instance.uid;
    if (!settled && now >= unseen.ask_at) {
      const absl::StatusOr<Json> found = api_.Get(kPods.PathOf(name));
      if (found.ok()) unseen.pod = Pod::From(*found);
      unseen.ask_at = now + kTrustUnseen;
      settled = absl::IsNotFound(found.status());
    }
    if (!settled && unseen.pod) all[name] = *unseen.pod;
    entry = settled ? unseen_.erase(entry) : std::next(entry);
  }

  pods_.clear();
  predecessor_alive_ = false;
  std::set<std::string> mourned;
  for (auto& [name, pod] : all) {
    const bool is_ours = pod.owner_uid == job_.uid();
    predecessor_alive_ = predecessor_alive_ || (!is_ours && !pod.owner_uid.empty() &&
                                                pod.job == job_.name().name && pod.is_alive());
    if (!is_ours || CrashesSince(pod, crashes)) pod.instance.state = State::kBystander;
    if (pod.is_waiting() &&
        pod.settings != job_.DigestOfPodSettings(SectionOf(pod.instance.role))) {
      pod.instance.state = State::kExited;  // The edit may be what mends it.
      pod.reason = "Outdated";
      pod.message = "its settings were edited before it had started";
    }
    if (mourned_.contains(pod.instance.uid)) mourned.insert(pod.instance.uid);
    const std::string member = pod.instance.name = name.name.substr(job_.name().name.size() + 1);
    pods_[member] = std::move(pod);
  }
  mourned_ = std::move(mourned);
  JudgeNodes(now);
}

void JobPods::JudgeNodes(absl::Time now) {
  nodes_.Observe(pods_, now);
  for (auto& [member, pod] : pods_) {
    pod.instance.is_doubtful = nodes_.Contains(pod.node);
    if (nodes_.IsStranded(pod)) {
      pod.reason = "NotTakenUp";
      pod.message = absl::StrCat("the kubelet of ", pod.node, " does not answer");
    } else if (nodes_.IsNeedlesslyKeptOff(pod)) {
      pod.reason = "Outdated";
      pod.message = "it was kept off a node that is worth another try";
    } else {
      continue;
    }
    pod.instance.state = State::kExited;
  }
}

void JobPods::Follow(const Reconciler& run, const std::optional<pb::SupervisionReply>& reply,
                     absl::Time now) {
  for (const std::string& member : run.gone_silent()) nodes_.OnSilence(pods_.at(member), now);
  if (!reply) return;
  if (const Pod* master = FindMaster()) nodes_.OnHeardFrom(*master, now);
  const pb::JobStatus& status = reply->status();
  for (const auto* group : {&status.workers(), &status.ps(), &status.model_servers()}) {
    for (const pb::JobStatus::Member& member : group->members()) {
      const auto pod = pods_.find(member.id());
      if (pod != pods_.end() && pod->second.instance.uid == member.uid())
        nodes_.OnHeardFrom(pod->second, now);
    }
  }
}

std::vector<Instance> JobPods::List() const {
  std::vector<Instance> instances;
  instances.reserve(pods_.size());
  for (const auto& [member, pod] : pods_) instances.push_back(pod.instance);
  return instances;
}

const Pod* JobPods::FindMaster() const {
  for (const auto& [member, pod] : pods_) {
    if (pod.instance.role == Role::kMaster && pod.is_alive()) return &pod;
  }
  return nullptr;
}

bool JobPods::AnyAlive() const {
  return std::ranges::any_of(pods_, [](const auto& entry) { return entry.second.is_alive(); });
}

bool JobPods::AnyStarted() const {
  return std::ranges::any_of(pods_, [](const auto& entry) {
    return entry.second.is_alive() && !entry.second.is_waiting();
  });
}

// By name the master comes first and the workers last, which is also the order of importance.
std::optional<PendingCause> JobPods::FindPendingCause(absl::Time now) const {
  std::vector<const Pod*> stuck;
  for (const auto& [member, pod] : pods_) {
    if (pod.is_waiting() && (!pod.reason.empty() || now > pod.created + kSlowStart))
      stuck.push_back(&pod);
  }
  if (stuck.empty()) return std::nullopt;
  const Pod& first = *stuck.front();
  const std::string who = stuck.size() == 1
                              ? first.name.name + " is"
                              : absl::StrCat(first.name.name, " and ",
                                             Counted(std::ssize(stuck) - 1, "other pod"), " are");
  if (first.reason.empty())
    return PendingCause{"SlowStart", absl::StrCat(who, " slow to start; see kubectl describe pod ",
                                                  first.name.name)};
  return PendingCause{first.reason,
                      absl::StrCat(who, " Pending: ", first.reason, ": ", first.message)};
}

absl::Status JobPods::Start(const Json& pod, absl::Time now) {
  const ObjectName name = ObjectName::Of(pod);
  const absl::StatusOr<Json> created = api_.Create(kPods, pod);
  if (created.ok()) {
    unseen_[name] = {.pod = Pod::From(*created), .ask_at = now + kTrustUnseen};
    events_.Note("SuccessfulCreatePod", "created the pod " + name.name);
  } else if (absl::IsAlreadyExists(created.status()) || absl::IsUnavailable(created.status())) {
    unseen_[name] = {.ask_at = now};
  }
  return created.status();
}

absl::Status JobPods::Stop(const std::string& member) {
  return Delete(pods_.at(member), std::nullopt);
}

absl::Status JobPods::Kill(const std::string& member) { return Delete(pods_.at(member), 0); }

absl::Status JobPods::KillAndConfirm(const std::string& member, absl::Time now) {
  const Pod& pod = pods_.at(member);
  if (!pod.grace_ends || *pod.grace_ends > now + kTimeToConfirm) return Delete(pod, 1);
  return now > *pod.grace_ends + kTimeToConfirm ? Delete(pod, 0) : absl::OkStatus();
}

absl::Status JobPods::Remove(const std::string& member, bool keep_for_logs) {
  const Pod& pod = pods_.at(member);
  const bool crashed = pod.instance.state == State::kCrashed;
  if (mourned_.insert(pod.instance.uid).second) {
    if (crashed) {
      events_.Warn("PodFailed", absl::StrCat(pod.name.name, " crashed: ", pod.instance.cause));
    } else if (!pod.reason.empty()) {
      events_.Note("PodLost",
                   absl::StrCat(pod.name.name, " was taken away: ", pod.reason, ": ", pod.message));
    }
  }
  const bool can_stay = !pod.has_running_containers && !pod.grace_ends;
  return (crashed || keep_for_logs) && can_stay ? absl::OkStatus() : Delete(pod, 0);
}

absl::Status JobPods::Prune(const Reconciler::Crashes& crashes) {
  for (const auto& [member, pod] : pods_) {
    const bool crashed =
        pod.owner_uid == job_.uid() && !pod.instance.cause.empty() && !pod.grace_ends;
    const bool is_old = CrashesSince(pod, crashes).value_or(crashes.size()) >= kCrashedPodsKept;
    if (crashed && (is_old || pod.has_running_containers)) {
      SHOAL_RETURN_IF_ERROR(Delete(pod, 0));
    }
  }
  return absl::OkStatus();
}

absl::Status JobPods::Delete(const Pod& pod, std::optional<int> grace_seconds) {
  SHOAL_RETURN_IF_ERROR(api_.Delete(kPods.PathOf(pod.name), pod.instance.uid, grace_seconds));
  if (!pod.grace_ends && pod.is_alive() && mourned_.insert(pod.instance.uid).second) {
    events_.Note("SuccessfulDeletePod", "deleted the pod " + pod.name.name);
  }
  return absl::OkStatus();
}

}  // namespace shoal::kubernetes
