#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "lib/spec/job_status.h"
#include "proto/spec.pb.h"
#include "proto/status.pb.h"

namespace shoal {

enum class Role { kMaster, kPs, kWorker, kModelServer };

const char* NameOf(Role role);

// The part of the spec that has the settings of its pods.
inline const char* SectionOf(Role role) {
  return NameOf(role == Role::kModelServer ? Role::kWorker : role);
}

inline constexpr std::array kRoles = {Role::kMaster, Role::kPs, Role::kWorker, Role::kModelServer};

inline constexpr const char* kOomKilled = "OOMKilled";

// The cause of a crash, for a process that has exited with a status other than 0.
std::string CauseOfExit(Role role, int64_t status);

// One of a job's processes, as a back end sees it.
struct Instance {
  enum class State {
    kPending,     // It has yet to start.
    kCrowdedOut,  // And there is no room for it.
    kRunning,
    kStopping,   // It was asked to stop.
    kExited,     // Cleanly, or killed from outside.
    kCrashed,    // By its own error, or for its memory.
    kBystander,  // Only its name matters, which is taken.
  };

  std::string name;
  Role role;
  int pid = 0;
  State state = State::kRunning;
  std::string cause;         // Of a crash.
  std::string uid;           // If there is one, it tells processes apart in place of `pid`.
  bool ready = false;        // The back end's own probe finds it well.
  bool succeeded = false;    // It has exited with status 0, and nobody asked it to.
  bool is_doubtful = false;  // Its machine has gone silent, so it is probably dead.
};

struct Action {
  enum class Kind { kStart, kStop, kKill, kRemove };

  Kind kind;
  Role role;
  std::string name;

  bool operator==(const Action&) const = default;
};

// Decides which of a job's processes to start, stop and replace, for any back end. Pure.
//
// Each pass: list the instances, send supervision() to the master, call Reconcile() with both, and
// carry out the actions in order.
class Reconciler {
 public:
  using Crashes = google::protobuf::RepeatedPtrField<pb::Supervision::Crash>;

  // What an earlier reconciler of the same job knew.
  struct Past {
    pb::JobStatus status;
    Crashes crashes;
    std::optional<absl::Time> started;
  };

  explicit Reconciler(const pb::Job& job) : Reconciler(job, {.status = BlankStatus(job)}) {}
  Reconciler(const pb::Job& job, Past past);

  const pb::Supervision& supervision() const { return supervision_; }

  // Takes the fields that may change while the job runs.
  void Edit(const pb::JobSpec& spec);

  // For a local job, which has no need of evaluations until it ends either.
  void FitToMachine(int most_replicas) {
    supervision_.set_most_replicas(most_replicas);
    supervision_.set_evaluations(0);
  }

  // Has the job checkpointed and its processes stopped.
  void Suspend() { supervision_.set_suspend(true); }

  void Fail(const std::string& reason, const std::string& message);

  // `reply` is absent if the master did not answer.
  std::vector<Action> Reconcile(const std::vector<Instance>& instances,
                                const std::optional<pb::SupervisionReply>& reply, absl::Time now);

  // A start could not be carried out, and is to be tried again later. RESOURCE_EXHAUSTED says that
  // there is no room.
  void OnRefused(Role role, const absl::Status& why, absl::Time now);

  // Why a role is still short of processes, if a start was refused.
  absl::Status RefusalOf(Role role) const;

  // The last that is known.
  const pb::JobStatus& status() const { return status_; }

  // Whether supervision() is still to be sent. A master is told of an end that it did not find.
  bool needs_master() const { return !master_ended_it_; }
  bool master_found_the_end() const { return master_ended_it_ && !supervision_.has_ending(); }

  // A master that takes members has answered just now, or a moment ago.
  bool has_master() const { return has_master_; }

  // The names of those that the last pass gave up because they had gone silent.
  const std::vector<std::string>& gone_silent() const { return gone_silent_; }

  // The job has ended and none of its processes is left.
  bool finished() const { return finished_; }

 private:
  struct Watch {
    absl::Time seen;             // Last known to be well.
    bool joined = false;         // The master has listed it, or it is the master and has answered.
    bool answered_last = false;  // For the master.
    std::optional<absl::Time> kill_at;
    absl::Time doubted_since = absl::InfiniteFuture();
  };

  struct Starts {
    absl::Time not_before = absl::InfinitePast();
    int refusals = 0;  // In a row.
    absl::Status refusal;
    // The passes that found one gone before it had joined, since the last one joined.
    int false_starts = 0;
  };

  void Hear(const pb::SupervisionReply& reply, absl::Time now);
  std::vector<Instance> TakeStock(const std::vector<Instance>& instances, absl::Time now);
  void Bury(Instance instance, bool joined, absl::Time now);
  void OnJoined(const Instance& instance);
  void OnFalseStart(Role role, absl::Time now);
  void EndIfDue(const std::vector<Instance>& live, absl::Time now);
  bool CanSave(const std::vector<Instance>& live, absl::Time now) const;
  void WindUp(const std::vector<Instance>& live, bool answered, absl::Time now);
  void KeepMaster(const std::vector<Instance>& live, bool answered, absl::Time now);
  void KeepGroup(Role role, int desired, const std::vector<Instance>& live,
                 const std::optional<pb::SupervisionReply>& reply, absl::Time now);
  void KeepIndexedGroup(const std::string& group, int desired, const std::vector<Instance>& live,
                        const std::optional<pb::SupervisionReply>& reply, absl::Time now);
  bool HasCompleted(const Instance& instance) const;
  bool WorkersAreInTheWay(const std::vector<Instance>& live, absl::Time now);
  bool IsLost(const Instance& instance, const std::optional<pb::SupervisionReply>& reply,
              absl::Time now);
  const pb::JobStatus::Member* FindMember(const Instance& instance) const;
  void Act(Action::Kind kind, const Instance& instance) {
    actions_.push_back({kind, instance.role, instance.name});
  }
  // Returns how many it has started.
  int Start(Role role, int missing, absl::Time now);
  void Stop(const Instance& instance, absl::Time now);

  const absl::Duration lease_;
  const int backoff_limit_;
  const bool runs_programs_;
  const bool has_tasks_;
  const google::protobuf::RepeatedPtrField<pb::ModelServerSpec> model_servers_;
  absl::Duration deadline_;
  std::optional<absl::Time> started_;
  pb::Supervision supervision_;
  pb::JobStatus status_;
  std::map<std::string, Watch> watches_;  // By name.
  std::map<Role, Starts> starts_;
  std::set<std::string> names_taken_;
  std::set<std::string> draining_;
  absl::Time suspended_since_ = absl::InfiniteFuture();
  absl::Time overdue_since_ = absl::InfiniteFuture();  // As far as this reconciler has seen.
  absl::Time crowded_since_ = absl::InfiniteFuture();
  int masters_started_ = 0;
  absl::Time heard_at_ = absl::InfinitePast();  // From a master that had read the output.
  bool has_master_ = false;
  // The job has run unwatched, or a master has exited unasked since it was last heard.
  bool may_have_ended_ = false;
  bool master_ended_it_ = false;
  std::vector<std::string> gone_silent_;
  bool finished_ = false;
  std::vector<Action> actions_;
};

}  // namespace shoal
