#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "proto/spec.pb.h"
#include "proto/status.pb.h"

namespace shoal {

enum class Role { kMaster, kPs, kWorker };

const char* NameOf(Role role);

// One of a job's processes, as a back end sees it.
struct Instance {
  enum class State {
    kRunning,
    kStopping,  // It was asked to stop.
    kExited,    // Cleanly, or killed from outside.
    kCrashed,   // By its own error, or for its memory.
  };

  std::string name;
  Role role;
  int pid = 0;
  State state = State::kRunning;
  std::string cause;  // Of a crash.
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
  explicit Reconciler(const pb::Job& job);

  const pb::Supervision& supervision() const { return supervision_; }

  // Has the job checkpointed and its processes stopped.
  void Suspend() { supervision_.set_suspend(true); }

  // `reply` is absent if the master did not answer.
  std::vector<Action> Reconcile(const std::vector<Instance>& instances,
                                const std::optional<pb::SupervisionReply>& reply, absl::Time now);

  // The last that is known.
  const pb::JobStatus& status() const { return status_; }

  // The job has ended and none of its processes is left.
  bool finished() const { return finished_; }

 private:
  struct Watch {
    absl::Time seen;             // Last known to be well.
    bool answered_last = false;  // These two for the master.
    bool ever_answered = false;
    std::optional<absl::Time> kill_at;
  };

  void Hear(const pb::SupervisionReply& reply);
  void Bury(const Instance& instance, absl::Time now);
  void WindUp(const std::vector<Instance>& live, absl::Time now);
  void KeepMaster(const std::vector<Instance>& live, bool answered, absl::Time now);
  void KeepGroup(Role role, int desired, const std::vector<Instance>& live,
                 const std::optional<pb::SupervisionReply>& reply, absl::Time now);
  bool IsLost(const Instance& instance, const std::optional<pb::SupervisionReply>& reply,
              absl::Time now);
  const pb::JobStatus::Member* FindMember(const Instance& instance) const;
  void Act(Action::Kind kind, const Instance& instance) {
    actions_.push_back({kind, instance.role, instance.name});
  }
  void Start(Role role, const std::string& name, absl::Time now);
  void Stop(const Instance& instance, absl::Time now);

  const absl::Duration lease_;
  pb::Supervision supervision_;
  pb::JobStatus status_;
  std::map<std::string, Watch> watches_;  // By name.
  std::map<Role, absl::Time> backoff_until_;
  std::set<std::string> draining_;
  int masters_started_ = 0;
  bool master_ended_it_ = false;
  bool finished_ = false;
  std::vector<Action> actions_;
};

}  // namespace shoal
