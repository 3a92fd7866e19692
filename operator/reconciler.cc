#include "operator/reconciler.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "lib/core/job_status.h"
#include "lib/core/spec.h"
#include "lib/core/status.h"

namespace shoal {
namespace {

constexpr int kBackoffLimit = 6;
constexpr absl::Duration kFirstBackoff = absl::Milliseconds(50);
constexpr absl::Duration kTimeToStart = absl::Seconds(5);
constexpr absl::Duration kTimeToStop = absl::Seconds(30);

bool IsGone(const Instance& instance) {
  return instance.state == Instance::State::kExited || instance.state == Instance::State::kCrashed;
}

}  // namespace

const char* NameOf(Role role) {
  switch (role) {
    case Role::kMaster: return "master";
    case Role::kPs: return "ps";
    case Role::kWorker: return "worker";
  }
  return "";
}

Reconciler::Reconciler(const pb::Job& job)
    : lease_(LeaseOf(job.spec())), status_(BlankStatus(job)) {
  supervision_.mutable_replicas()->set_workers(job.spec().worker().replicas());
  supervision_.mutable_replicas()->set_ps(job.spec().ps().replicas());
}

std::vector<Action> Reconciler::Reconcile(const std::vector<Instance>& instances,
                                          const std::optional<pb::SupervisionReply>& reply,
                                          absl::Time now) {
  if (reply && !HasEnded(status_)) Hear(*reply);
  std::vector<Instance> live;
  for (const Instance& instance : instances) {
    if (IsGone(instance)) {
      Bury(instance, now);
      continue;
    }
    live.push_back(instance);
    Watch& watch = watches_.try_emplace(instance.name, Watch{.seen = now}).first->second;
    if (watch.kill_at && now >= *watch.kill_at) Act(Action::Kind::kKill, instance);
  }
  if (HasEnded(status_)) {
    WindUp(live, now);
  } else {
    KeepMaster(live, reply.has_value(), now);
    KeepGroup(Role::kPs, supervision_.replicas().ps(), live, reply, now);
    KeepGroup(Role::kWorker, supervision_.replicas().workers(), live, reply, now);
  }
  supervision_.mutable_drain()->Assign(draining_.begin(), draining_.end());
  return std::exchange(actions_, {});
}

void Reconciler::Hear(const pb::SupervisionReply& reply) {
  status_ = reply.status();
  master_ended_it_ = HasEnded(status_);
  if (reply.scale_request() != 0 && reply.scale_request() != supervision_.scale_request()) {
    supervision_.set_scale_request(reply.scale_request());
    supervision_.mutable_replicas()->MergeFrom(reply.scale());
  }
}

void Reconciler::Bury(const Instance& instance, absl::Time now) {
  Act(Action::Kind::kRemove, instance);
  watches_.erase(instance.name);
  draining_.erase(instance.name);
  if (instance.state != Instance::State::kCrashed || HasEnded(status_)) return;

  pb::Supervision::Crash& crash = *supervision_.add_crashes();
  crash.set_number(supervision_.crashes_size());
  crash.set_member(instance.name);
  crash.set_cause(instance.cause);
  backoff_until_[instance.role] = now + kFirstBackoff * (1 << crash.number());
  if (crash.number() > kBackoffLimit) {
    status_ = Ended(status_, pb::JobStatus::Failed, "BackoffLimitExceeded",
                    absl::StrFormat("the job's processes have crashed %d times, last %s by %s",
                                    crash.number(), instance.name, instance.cause));
  }
}

// Members hold nothing that matters now. A master that ended the job has its status to write.
void Reconciler::WindUp(const std::vector<Instance>& live, absl::Time now) {
  for (const Instance& instance : live) {
    Watch& watch = watches_.at(instance.name);
    if (instance.role != Role::kMaster || !master_ended_it_) {
      Act(Action::Kind::kKill, instance);
    } else if (!watch.kill_at) {
      watch.kill_at = now + std::max(lease_, kTimeToStart);
    }
  }
  finished_ = live.empty();
}

void Reconciler::KeepMaster(const std::vector<Instance>& live, bool answered, absl::Time now) {
  const auto master = std::ranges::find(live, Role::kMaster, &Instance::role);
  if (master == live.end()) {
    if (now < backoff_until_[Role::kMaster]) return;
    supervision_.set_master_restarts(masters_started_++);
    return Start(Role::kMaster, NameOf(Role::kMaster), now);
  }
  // Silence counts from the first call that fails, in case it was we who were paused.
  Watch& watch = watches_.at(master->name);
  if (answered || std::exchange(watch.answered_last, false)) watch.seen = now;
  watch.answered_last = answered;
  watch.ever_answered = watch.ever_answered || answered;
  if (now > watch.seen + lease_ + (watch.ever_answered ? absl::ZeroDuration() : kTimeToStart)) {
    Act(Action::Kind::kKill, *master);
  }
}

void Reconciler::KeepGroup(Role role, int desired, const std::vector<Instance>& live,
                           const std::optional<pb::SupervisionReply>& reply, absl::Time now) {
  std::vector<const Instance*> counted;
  std::set<std::string> names;
  for (const Instance& instance : live) {
    if (instance.role != role) continue;
    names.insert(instance.name);
    if (instance.state == Instance::State::kStopping) continue;
    const pb::JobStatus::Member* member = FindMember(instance);
    if (IsLost(instance, reply, now)) {
      Stop(instance, now);
    } else if (!draining_.contains(instance.name) &&
               (member == nullptr || member->state() == pb::JobStatus::Member::Running)) {
      counted.push_back(&instance);
    }
  }
  // Those that hold nothing yet go first, and then the highest numbers.
  std::ranges::sort(counted, {}, [&](const Instance* instance) {
    return std::tuple(FindMember(*instance) == nullptr, instance->name.size(), instance->name);
  });
  for (; std::ssize(counted) > desired; counted.pop_back()) {
    if (role == Role::kPs) {
      draining_.insert(counted.back()->name);  // It may take longer than a stop allows.
    } else {
      Stop(*counted.back(), now);
    }
  }
  auto missing = now < backoff_until_[role] ? 0 : desired - std::ssize(counted);
  for (int index = 0; missing > 0; ++index) {
    const std::string name = absl::StrCat(NameOf(role), "-", index);
    if (names.contains(name)) continue;
    Start(role, name, now);
    --missing;
  }
}

bool Reconciler::IsLost(const Instance& instance, const std::optional<pb::SupervisionReply>& reply,
                        absl::Time now) {
  Watch& watch = watches_.at(instance.name);
  if (!reply || status_.activity() == kStarting || FindMember(instance) != nullptr) {
    watch.seen = now;
    return false;
  }
  return now > watch.seen + lease_ + kTimeToStart ||
         std::ranges::any_of(reply->silent(), [&](const auto& silent) {
           return silent.id() == instance.name && silent.pid() == instance.pid;
         });
}

const pb::JobStatus::Member* Reconciler::FindMember(const Instance& instance) const {
  for (const auto& member :
       (instance.role == Role::kPs ? status_.ps() : status_.workers()).members()) {
    if (member.pid() == instance.pid && member.id() == instance.name) return &member;
  }
  return nullptr;
}

void Reconciler::Start(Role role, const std::string& name, absl::Time now) {
  actions_.push_back({Action::Kind::kStart, role, name});
  watches_[name] = {.seen = now};
}

void Reconciler::Stop(const Instance& instance, absl::Time now) {
  Act(Action::Kind::kStop, instance);
  watches_.at(instance.name).kill_at = now + kTimeToStop;
}

}  // namespace shoal
