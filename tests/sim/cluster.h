#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "tests/sim/nodes.h"

namespace shoal::sim {

inline constexpr absl::Duration kLease = absl::Seconds(1);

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

  World& world() { return world_; }
  const ModelFactory& make_model() const { return make_model_; }

  // The one that its Service leads to, if any.
  MasterNode* master() const;
  PsNode& PsAt(const std::string& address) const;

  // Present once the job has ended for good.
  const std::optional<pb::JobStatus>& outcome() const { return outcome_; }

  const pb::JobStatus& status() const { return reconciler_->status(); }

  // Kills every process, and has the user run the job again.
  void LosePower();

  // Does something nasty, chosen by chance.
  void Strike();

  // Undoes damage that the job had no occasion to find.
  void MendDamage();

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
  Node* AnyAlive();

  World& world_;
  pb::Job job_;
  const ModelFactory make_model_;
  Process operator_;
  std::optional<Reconciler> reconciler_;
  std::optional<pb::Scale> scale_request_;
  std::string damaged_;
  std::vector<std::unique_ptr<Node>> nodes_;  // All that ever were. A pid is a position, from 1.
  std::map<std::string, Node*> listed_;
  std::optional<pb::JobStatus> outcome_;
};

}  // namespace shoal::sim
