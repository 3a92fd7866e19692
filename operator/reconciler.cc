#include "operator/reconciler.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "lib/base/backoff.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/autoscale.h"
#include "lib/spec/member_name.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

using State = Instance::State;

constexpr absl::Duration kTimeToStart = absl::Seconds(5);
constexpr absl::Duration kTimeToStop = absl::Seconds(30);
constexpr absl::Duration kTimeToFindRoom = absl::Seconds(10);
constexpr absl::Duration kTimeToFindMaster = absl::Minutes(2);
constexpr absl::Duration kMissedAnswers = absl::Milliseconds(2500);
constexpr int kCrashesRemembered = 16;

constexpr absl::Duration kFirstStartDelay = absl::Milliseconds(100);
constexpr Backoff kRefusalBackoff = {.first = kFirstStartDelay, .longest = absl::Seconds(5)};
constexpr Backoff kFalseStartBackoff = {.first = kFirstStartDelay, .longest = absl::Seconds(10)};
constexpr Backoff kCrashBackoff = {.first = kFirstStartDelay, .longest = absl::Minutes(1)};

bool HasStarted(const Instance& instance) {
  return instance.state != State::kPending && instance.state != State::kCrowdedOut;
}

bool AnyHasStarted(Role role, const std::vector<Instance>& live) {
  return std::ranges::any_of(
      live, [&](const Instance& one) { return one.role == role && HasStarted(one); });
}

// `shown` is how the master lists a member.
bool IsShownAs(const Instance& instance, const auto& shown) {
  return shown.id() == instance.name &&
         (instance.uid.empty() ? shown.pid() == instance.pid : shown.uid() == instance.uid);
}

// An autoscaled role goes on from its count in the status, which outlives the reconciler.
int CountOf(const auto& role, const pb::JobStatus::Group& shown) {
  return role.has_autoscale() ? Bounded(shown.desired(), role.autoscale()) : role.replicas();
}

std::string NameAt(Role role, int index) {
  return role == Role::kMaster && index == 0 ? NameOf(role)
                                             : absl::StrCat(NameOf(role), "-", index);
}

}  // namespace

const char* NameOf(Role role) {
  switch (role) {
    case Role::kMaster: return "master";
    case Role::kPs: return "ps";
    case Role::kWorker: return "worker";
    case Role::kModelServer: return "model-server";
  }
  return "";
}

std::string CauseOfExit(Role role, int64_t status) {
  if (role == Role::kPs && status == kOutOfMemoryStatus) return "running out of memory";
  return absl::StrCat("exit status ", status);
}

Reconciler::Reconciler(const pb::Job& job, Past past)
    : lease_(LeaseOf(job.spec())),
      backoff_limit_(job.spec().backoff_limit()),
      runs_programs_(IsCustom(job.spec())),
      has_tasks_(job.spec().has_data()),
      model_servers_(job.spec().model_servers()),
      started_(past.started),
      status_(std::move(past.status)),
      masters_started_(HasRun(status_) ? status_.master().restarts() + 1 : 0),
      may_have_ended_(HasRun(status_)) {
  *supervision_.mutable_crashes() = std::move(past.crashes);
  Edit(job.spec());
}

void Reconciler::Edit(const pb::JobSpec& spec) {
  pb::Scale& replicas = *supervision_.mutable_replicas();
  replicas.set_workers(CountOf(spec.worker(), status_.workers()));
  replicas.set_ps(CountOf(spec.ps(), status_.ps()));
  replicas.set_copies(spec.ps().copies());
  CopyAutoscale(spec, supervision_);
  supervision_.set_epochs(spec.training().epochs());
  *supervision_.mutable_checkpoint() = spec.checkpoint();
  deadline_ = spec.has_active_deadline_seconds() ? absl::Seconds(spec.active_deadline_seconds())
                                                 : absl::InfiniteDuration();
}

void Reconciler::Fail(const std::string& reason, const std::string& message) {
  if (!HasEnded(status_)) status_ = Ended(status_, pb::JobStatus::Failed, reason, message);
}

std::vector<Action> Reconciler::Reconcile(const std::vector<Instance>& instances,
                                          const std::optional<pb::SupervisionReply>& reply,
                                          absl::Time now) {
  if (reply) Hear(*reply, now);
  gone_silent_.clear();
  const std::vector<Instance> live = TakeStock(instances, now);
  EndIfDue(live, now);
  if (HasEnded(status_)) {
    WindUp(live, reply.has_value(), now);
  } else if (now >= overdue_since_ + kTimeToStop) {
    // Its time is up, and all that it still needs is a master to say how it stands.
    KeepMaster(live, reply.has_value(), now);
    for (const Instance& instance : live) {
      if (instance.role != Role::kMaster) Act(Action::Kind::kKill, instance);
    }
  } else {
    KeepMaster(live, reply.has_value(), now);
    KeepGroup(Role::kPs, supervision_.replicas().ps(), live, reply, now);
    const int workers = WorkersAreInTheWay(live, now) ? 0 : supervision_.replicas().workers();
    runs_programs_ ? KeepIndexedGroup("", workers, live, reply, now)
                   : KeepGroup(Role::kWorker, workers, live, reply, now);
    for (const pb::ModelServerSpec& group : model_servers_)
      KeepIndexedGroup(group.name(), group.replicas(), live, reply, now);
  }
  supervision_.mutable_drain()->Assign(draining_.begin(), draining_.end());
  return std::exchange(actions_, {});
}

// Buries those that have ended, and returns those that live.
std::vector<Instance> Reconciler::TakeStock(const std::vector<Instance>& instances,
                                            absl::Time now) {
  std::vector<Instance> live;
  std::map<std::string, Watch> watched = std::exchange(watches_, {});
  std::set<Role> false_starts;
  names_taken_.clear();
  supervision_.clear_completed();
  for (const Instance& instance : instances) {
    if (HasCompleted(instance)) {  // It stays, as the record of that.
      if (IndexIn(instance.name) < supervision_.replicas().workers())
        supervision_.add_completed(instance.name);
      continue;
    }
    if (instance.state == State::kExited || instance.state == State::kCrashed) {
      const Watch& last = watched[instance.name];
      Bury(instance, last.joined, now);
      if (!last.joined && !last.kill_at) false_starts.insert(instance.role);
      continue;
    }
    names_taken_.insert(instance.name);
    if (instance.state == State::kBystander) continue;
    live.push_back(instance);
    Watch& watch = watches_[instance.name] =
        watched.try_emplace(instance.name, Watch{.seen = now}).first->second;
    watch.doubted_since =
        instance.is_doubtful ? std::min(watch.doubted_since, now) : absl::InfiniteFuture();
    if (watch.kill_at && now >= *watch.kill_at) Act(Action::Kind::kKill, instance);
  }
  for (const Role role : false_starts) OnFalseStart(role, now);
  std::erase_if(draining_, [&](const std::string& name) { return !watches_.contains(name); });
  return live;
}

void Reconciler::OnRefused(Role role, const absl::Status& why, absl::Time now) {
  Starts& starts = starts_[role];
  starts.refusal = why;
  starts.not_before = now + kRefusalBackoff.DelayAfter(++starts.refusals);
  if (role == Role::kMaster) --masters_started_;
}

absl::Status Reconciler::RefusalOf(Role role) const {
  return starts_.contains(role) ? starts_.at(role).refusal : absl::OkStatus();
}

void Reconciler::Hear(const pb::SupervisionReply& reply, absl::Time now) {
  master_ended_it_ = master_ended_it_ || HasEnded(reply.status());
  if (HasEnded(status_)) {
    if (reply.status().evaluations_size() > status_.evaluations_size())
      *status_.mutable_evaluations() = reply.status().evaluations();
    return;
  }
  status_ = reply.status();
  // A master that is starting knows only the counts that the job began with.
  const bool knows_best = status_.activity() != kStarting;
  if (knows_best) {
    heard_at_ = now;
    may_have_ended_ = false;
  }
  pb::Scale& replicas = *supervision_.mutable_replicas();
  if (supervision_.has_worker_autoscale()) {
    if (knows_best) replicas.set_workers(status_.workers().desired());
    status_.mutable_workers()->set_desired(replicas.workers());
  }
  if (supervision_.has_ps_autoscale()) {
    if (knows_best) replicas.set_ps(status_.ps().desired());
    status_.mutable_ps()->set_desired(replicas.ps());
  }
  if (reply.scale_request() != 0 && reply.scale_request() != supervision_.scale_request()) {
    supervision_.set_scale_request(reply.scale_request());
    replicas.MergeFrom(reply.scale());
  }
}

bool Reconciler::HasCompleted(const Instance& instance) const {
  return instance.succeeded && instance.state == State::kExited && instance.role == Role::kWorker &&
         runs_programs_ && !has_tasks_ && !HasEnded(status_);
}

void Reconciler::Bury(Instance instance, bool joined, absl::Time now) {
  Act(Action::Kind::kRemove, instance);
  if (instance.role == Role::kMaster && instance.succeeded) may_have_ended_ = true;
  const bool is_to_stay = instance.role == Role::kModelServer ||
                          (instance.role == Role::kWorker && runs_programs_ && has_tasks_);
  if (is_to_stay && instance.succeeded && !joined) {  // Or else it would be started for ever.
    instance.state = State::kCrashed;
    instance.cause = "exiting with status 0 before it had joined the job";
  }
  if (instance.state != State::kCrashed || HasEnded(status_)) return;

  Crashes& crashes = *supervision_.mutable_crashes();
  const int number = crashes.empty() ? 1 : crashes.rbegin()->number() + 1;
  if (crashes.size() >= kCrashesRemembered) crashes.erase(crashes.begin());
  pb::Supervision::Crash& crash = *crashes.Add();
  crash.set_number(number);
  crash.set_member(instance.name);
  crash.set_cause(instance.cause);
  if (!instance.uid.empty()) crash.set_uid(instance.uid);
  starts_[instance.role].not_before = now + kCrashBackoff.DelayAfter(number);
  if (number > backoff_limit_) {
    const bool lacks_memory =
        instance.role == Role::kPs && (absl::StrContains(instance.cause, kOomKilled) ||
                                       absl::StrContains(instance.cause, "memory"));
    Fail("BackoffLimitExceeded",
         absl::StrFormat("the job's processes have crashed %s, last %s by %s%s",
                         Counted(number, "time"), instance.name, instance.cause,
                         lacks_memory ? ". The model has outgrown its ps; give them more memory, "
                                        "or keep fewer rows with spec.model.admission or eviction"
                                      : ""));
  }
}

void Reconciler::OnJoined(const Instance& instance) {
  if (!std::exchange(watches_.at(instance.name).joined, true))
    starts_[instance.role].false_starts = 0;
}

// A node may turn a pod away every time, and that is no crash.
void Reconciler::OnFalseStart(Role role, absl::Time now) {
  constexpr int kByChance = 2;
  Starts& starts = starts_[role];
  if (++starts.false_starts <= kByChance) return;
  starts.not_before =
      std::max(starts.not_before, now + kFalseStartBackoff.DelayAfter(starts.false_starts));
}

void Reconciler::EndIfDue(const std::vector<Instance>& live, absl::Time now) {
  if (!started_) started_ = now;
  const bool is_overdue = now - *started_ >= deadline_;
  supervision_.clear_suspend_as();
  overdue_since_ = is_overdue ? std::min(overdue_since_, now) : absl::InfiniteFuture();
  if (is_overdue) {
    Suspend();
    pb::Supervision::Ending& ending = *supervision_.mutable_suspend_as();
    ending.set_phase(pb::JobStatus::Failed);
    ending.set_reason("DeadlineExceeded");
    ending.set_message(absl::StrFormat(
        "the job has been active for longer than spec.activeDeadlineSeconds, which is %d",
        absl::ToInt64Seconds(deadline_)));
  }
  if (!supervision_.suspend()) return;
  suspended_since_ = std::min(suspended_since_, now);
  const bool is_out_of_time = now >= overdue_since_ + kTimeToStop;
  // Only a master can tell whether the job has ended by itself while nobody was listening.
  const bool must_ask = is_overdue && may_have_ended_;
  if (!HasEnded(status_) && !must_ask && (is_out_of_time || !CanSave(live, now)))
    status_ = Ended(status_, pb::JobStatus::Suspended, "", kHowToResume);
  if (const pb::Supervision::Ending& ending = supervision_.suspend_as();
      is_overdue && status_.phase() == pb::JobStatus::Suspended)
    status_ = Ended(status_, ending.phase(), ending.reason(), ending.message());
}

// Whether a suspension has something to wait for: a checkpoint, or word of how the job stands.
bool Reconciler::CanSave(const std::vector<Instance>& live, absl::Time now) const {
  const bool waits_for_master = HasRun(status_) && now < suspended_since_ + kTimeToFindMaster;
  if (waits_for_master && heard_at_ < suspended_since_) return true;
  return AnyHasStarted(Role::kPs, live) && (AnyHasStarted(Role::kMaster, live) || waits_for_master);
}

// Members hold nothing that matters now. A master that knows of the end has the status to write,
// and may have watchers to tell.
void Reconciler::WindUp(const std::vector<Instance>& live, bool answered, absl::Time now) {
  has_master_ = false;
  if (!master_ended_it_) {
    pb::Supervision::Ending& ending = *supervision_.mutable_ending();
    ending.set_phase(status_.phase());
    ending.set_reason(status_.reason());
    ending.set_message(status_.message());
  }
  for (const Instance& instance : live) {
    Watch& watch = watches_.at(instance.name);
    if (instance.role != Role::kMaster || !(master_ended_it_ || answered)) {
      Act(Action::Kind::kKill, instance);
    } else if (!watch.kill_at) {
      watch.kill_at = now + std::max(lease_, kTimeToStart);
    }
  }
  finished_ = live.empty();
}

void Reconciler::KeepMaster(const std::vector<Instance>& live, bool answered, absl::Time now) {
  const auto master = std::ranges::find(live, Role::kMaster, &Instance::role);
  if (Start(Role::kMaster, master == live.end() ? 1 : 0, now) > 0)
    supervision_.set_master_restarts(masters_started_++);
  has_master_ = false;
  if (master == live.end()) return;
  masters_started_ = std::max(masters_started_, status_.master().restarts() + 1);

  Watch& watch = watches_.at(master->name);
  // If only we have never reached it, its replacement would fare no better.
  const bool excused = !HasStarted(*master) || (master->ready && !watch.joined);
  // Silence counts from the first call that fails, in case it was we who were paused.
  if (answered || excused || watch.answered_last) watch.seen = now;
  watch.answered_last = answered;
  if (answered) OnJoined(*master);
  has_master_ = watch.joined && status_.activity() != kStarting && now < heard_at_ + kMissedAnswers;
  if (now > watch.seen + lease_ + (watch.joined ? absl::ZeroDuration() : kTimeToStart)) {
    Act(Action::Kind::kKill, *master);
    gone_silent_.push_back(master->name);
  }
}

void Reconciler::KeepGroup(Role role, int desired, const std::vector<Instance>& live,
                           const std::optional<pb::SupervisionReply>& reply, absl::Time now) {
  std::vector<const Instance*> counted;
  for (const Instance& instance : live) {
    if (instance.role != role || instance.state == State::kStopping) continue;
    const pb::JobStatus::Member* member = FindMember(instance);
    if (member != nullptr) OnJoined(instance);
    if (IsLost(instance, reply, now)) {
      Stop(instance, now);
    } else if (instance.is_doubtful && (!reply || member == nullptr)) {
      continue;  // Its replacement starts at once, and one of the two goes if it turns up after
                 // all.
    } else if (!draining_.contains(instance.name) &&
               (member == nullptr || member->state() == pb::JobStatus::Member::Running)) {
      counted.push_back(&instance);
    }
  }
  // Those that hold nothing yet go first, and then the highest numbers.
  std::ranges::sort(counted, {}, [&](const Instance* instance) {
    return std::tuple(!HasStarted(*instance), FindMember(*instance) == nullptr,
                      instance->name.size(), instance->name);
  });
  for (; std::ssize(counted) > desired; counted.pop_back()) {
    if (role != Role::kPs || !HasStarted(*counted.back())) {
      Stop(*counted.back(), now);
    } else if (reply) {                        // Only the master knows which are draining already.
      draining_.insert(counted.back()->name);  // It may take longer than a stop allows.
    }
  }
  Start(role, desired - static_cast<int>(counted.size()), now);
}

// A program knows its share of the work by its index, so a replacement takes the same one.
void Reconciler::KeepIndexedGroup(const std::string& group, int desired,
                                  const std::vector<Instance>& live,
                                  const std::optional<pb::SupervisionReply>& reply,
                                  absl::Time now) {
  const Role role = group.empty() ? Role::kWorker : Role::kModelServer;
  std::set<int> filled;
  for (const std::string& name : supervision_.completed()) {
    if (group.empty()) filled.insert(IndexIn(name));
  }
  for (const Instance& instance : live) {
    if (instance.role != role || GroupIn(instance.name) != group ||
        instance.state == State::kStopping)
      continue;
    if (FindMember(instance) != nullptr) OnJoined(instance);
    const int index = IndexIn(instance.name);
    if (IsLost(instance, reply, now) || index >= desired || !filled.insert(index).second)
      Stop(instance, now);
  }
  if (std::ssize(filled) >= desired) Start(role, 0, now);
  for (int index = 0; index < desired && now >= starts_[role].not_before; ++index) {
    if (filled.contains(index)) continue;
    std::string name = absl::StrCat(PrefixOfGroup(group), index);
    for (int attempt = 1; names_taken_.contains(name); ++attempt)
      name = absl::StrCat(PrefixOfGroup(group), index, "-", attempt);
    actions_.push_back({Action::Kind::kStart, role, name});
  }
}

// Workers can do nothing without a master and a ps, yet may hold the very room that those wait for.
bool Reconciler::WorkersAreInTheWay(const std::vector<Instance>& live, absl::Time now) {
  const auto lacks_room = [&](Role role) {
    return !AnyHasStarted(role, live) && (absl::IsResourceExhausted(RefusalOf(role)) ||
                                          std::ranges::any_of(live, [&](const Instance& one) {
                                            return one.role == role &&
                                                   one.state == State::kCrowdedOut;
                                          }));
  };
  crowded_since_ = lacks_room(Role::kMaster) || lacks_room(Role::kPs)
                       ? std::min(crowded_since_, now)
                       : absl::InfiniteFuture();
  return now - crowded_since_ > kTimeToFindRoom;
}

bool Reconciler::IsLost(const Instance& instance, const std::optional<pb::SupervisionReply>& reply,
                        absl::Time now) {
  Watch& watch = watches_.at(instance.name);
  if (!reply || status_.activity() == kStarting || !HasStarted(instance) ||
      FindMember(instance) != nullptr) {
    watch.seen = now;
    return false;
  }
  const bool has_expired = std::ranges::any_of(
      reply->silent(), [&](const auto& silent) { return IsShownAs(instance, silent); });
  // A user's program may do anything before it joins, and after it has left.
  const bool is_program = runs_programs_ && instance.role != Role::kPs;
  const bool is_missed = now > std::max(watch.seen, watch.doubted_since) + lease_ ||
                         (!is_program && now > watch.seen + lease_ + kTimeToStart);
  if (!has_expired && !is_missed) return false;
  if (has_expired || watch.joined) gone_silent_.push_back(instance.name);
  return true;
}

const pb::JobStatus::Member* Reconciler::FindMember(const Instance& instance) const {
  for (const auto& member : (instance.role == Role::kPs       ? status_.ps()
                             : instance.role == Role::kWorker ? status_.workers()
                                                              : status_.model_servers())
                                .members()) {
    if (IsShownAs(instance, member)) return &member;
  }
  return nullptr;
}

int Reconciler::Start(Role role, int missing, absl::Time now) {
  Starts& starts = starts_[role];
  if (missing <= 0) {
    starts.refusals = 0;
    starts.refusal = absl::OkStatus();
  }
  int started = 0;
  for (int index = 0; started < missing && now >= starts.not_before; ++index) {
    const std::string name = NameAt(role, index);
    if (names_taken_.contains(name)) continue;
    actions_.push_back({Action::Kind::kStart, role, name});
    ++started;
  }
  return started;
}

void Reconciler::Stop(const Instance& instance, absl::Time now) {
  Act(Action::Kind::kStop, instance);
  watches_.at(instance.name).kill_at = now + kTimeToStop;
}

}  // namespace shoal
