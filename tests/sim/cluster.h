#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "tests/sim/nodes.h"

namespace shoal::sim {

inline constexpr absl::Duration kLease = absl::Seconds(1);

// It leads to whichever master is listed. The address of any other process ends in its pid.
inline constexpr const char* kMasterAddress = "master";

class ProgramNode;
using Program = std::function<absl::Status(ProgramNode&)>;

// What the machines can do. With none of it set, work takes no time and memory has no end.
struct Machines {
  absl::Duration batch;        // For a worker, which then has one thread, to compute.
  absl::Duration call;         // For a ps to serve, if it holds the whole model. One at a time.
  absl::Duration start;        // For a process to come up.
  absl::Duration ps_lag;       // Pending before that. Each further ps takes a fifth more.
  int64_t rows_per_ps = 0;     // The memory limit.
  int room_for_workers = 100;  // Any more never start.
  std::set<int> slow_pids;     // These take four times as long over a batch.
};

// A job's processes, kept going by the shipped reconciler, and the user who runs the job again
// whenever it stops short of success for a reason that is not Shoal's.
class Cluster {
 public:
  Cluster(World& world, pb::Job job, ModelFactory make_model);
  // Its workers and model servers run `program`.
  Cluster(World& world, pb::Job job, Program program);
  ~Cluster();

  World& world() { return world_; }
  const pb::JobSpec& spec() const { return job_.spec(); }
  const ModelFactory& make_model() const { return make_model_; }

  // The one that its Service leads to, if any.
  MasterNode* master() const;
  Node* NodeAt(const std::string& address) const;
  PsNode& PsAt(const std::string& address) const;

  // Present once the job has ended for good.
  const std::optional<pb::JobStatus>& outcome() const { return outcome_; }

  bool is_over() const { return outcome_ || !broken_promise.ok(); }

  // An error if a promise is broken, or the job fails or takes too long.
  absl::Status RunUntilSucceeded();

  const pb::JobStatus& status() const { return reconciler_->status(); }

  // The user stops the job, and runs this manifest in its place.
  void Edit(pb::Job job);

  // Kills every process, and has the user run the job again.
  void LosePower();

  // Does something nasty, chosen by chance.
  void Strike();

  // Whether the master knows of two copies of every partition, and nothing is amiss with any ps.
  bool HasEverySecondCopy() const;
  // Does something that two copies are to ride out, without a checkpoint.
  void StrikeOneCopy();

  // Whether a checkpoint has been damaged.
  bool has_damage() const { return !damaged_.empty(); }

  // The first that a check has found while the job runs.
  absl::Status broken_promise;
  // Called with each event that a master tells of, if it is set.
  std::function<void(const pb::Event&)> on_event;

  // While this is set, it breaks a promise to go back to a checkpoint.
  bool must_lose_nothing = false;

  // The kinds of event that masters have told of.
  std::set<pb::Event::Type> seen;
  // What their autoscalers have said.
  std::vector<std::string> decisions;

  Machines machines;

 private:
  void Reconcile();
  void CarryOut(const Action& action);
  void Kill(Node& node);
  void DamageNewestCheckpoint();
  void DamageScores();
  void MendDamage();
  Node* AnyAlive();
  Node* AnyAlive(Role role);

  World& world_;
  pb::Job job_;
  std::optional<pb::Job> edited_;
  const ModelFactory make_model_;
  Program program_;
  Process operator_;
  std::optional<Reconciler> reconciler_;
  std::optional<pb::Scale> scale_request_;
  std::string damaged_;
  absl::Time healed_at_ = absl::InfinitePast();  // After the last strike at one copy.
  std::vector<std::unique_ptr<Node>> nodes_;     // All that ever were. A pid is a position, from 1.
  std::map<std::string, Node*> listed_;
  std::optional<pb::JobStatus> outcome_;
};

}  // namespace shoal::sim
