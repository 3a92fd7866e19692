#include "tests/sim/cluster.h"

#include "absl/strings/match.h"
#include "lib/spec/job_status.h"
#include "tests/sim/program_node.h"
#include "tests/support/jobs.h"

namespace shoal::sim {
namespace {

Instance::State StateOf(const Node& node, absl::Time now) {
  if (!node.alive || node.forgotten) return Instance::State::kExited;
  if (node.stopping) return Instance::State::kStopping;
  return now < node.pending_until ? Instance::State::kPending : Instance::State::kRunning;
}

}  // namespace

Node::Node(Cluster& cluster, Role node_role)
    : role(node_role), cluster_(cluster), world_(cluster.world()), output_(world_.disk(), "out") {}

Cluster::Cluster(World& world, pb::Job job, ModelFactory make_model)
    : world_(world), job_(std::move(job)), make_model_(std::move(make_model)), reconciler_(job_) {
  world_.kill = [this](Process& process) { Kill(dynamic_cast<Node&>(process)); };
  world_.Every(absl::Milliseconds(150), operator_, [this] { Reconcile(); });
}

Cluster::Cluster(World& world, pb::Job job, Program program)
    : Cluster(world, std::move(job), ModelFactory()) {
  program_ = std::move(program);
}

Cluster::~Cluster() {
  for (const std::unique_ptr<Node>& node : nodes_) node->Unwind();
}

MasterNode* Cluster::master() const {
  const auto listed = listed_.find("master");
  if (listed == listed_.end() || !listed->second->alive || listed->second->forgotten)
    return nullptr;
  return dynamic_cast<MasterNode*>(listed->second);
}

Node* Cluster::NodeAt(const std::string& address) const {
  if (address == kMasterAddress) return master();
  return nodes_.at(std::stoi(address.substr(address.rfind(':') + 1)) - 1).get();
}

PsNode& Cluster::PsAt(const std::string& address) const {
  return dynamic_cast<PsNode&>(*NodeAt(address));
}

absl::Status Cluster::RunUntilSucceeded() {
  if (!world_.RunUntil([&] { return is_over(); }, world_.now() + absl::Minutes(3)))
    return absl::DeadlineExceededError("the job does not finish");
  SHOAL_RETURN_IF_ERROR(broken_promise);
  if (outcome_->phase() != pb::JobStatus::Succeeded)
    return absl::UnknownError("the job failed: " + outcome_->message());
  MendDamage();  // The job may have had no occasion to find it.
  return absl::OkStatus();
}

void Cluster::Reconcile() {
  std::vector<Instance> instances;
  instances.reserve(listed_.size());
  for (const auto& [name, node] : listed_) {
    instances.push_back({name, node->role, node->pid, StateOf(*node, world_.now())});
    instances.back().succeeded = node->succeeded;
  }
  std::optional<pb::SupervisionReply> reply;
  if (MasterNode* node = master();
      node != nullptr && node->paused_until <= world_.now() && world_.CanReach(operator_, *node)) {
    reply = node->Supervise(reconciler_->supervision());
    if (scale_request_) {
      reply->set_scale_request(reconciler_->supervision().scale_request() + 1);
      *reply->mutable_scale() = *std::exchange(scale_request_, std::nullopt);
    }
  }
  for (const Action& action : reconciler_->Reconcile(instances, reply, world_.now()))
    CarryOut(action);
  if (!reconciler_->finished()) return;

  const pb::JobStatus& status = reconciler_->status();
  const bool disk_was_full =
      status.reason() == "StorageError" && !absl::StrContains(status.message(), kStorageIsAway);
  if (status.phase() != pb::JobStatus::Suspended && !disk_was_full) {
    outcome_ = status;
    return;
  }
  world_.Note("the user runs the job again");
  job_ = edited_.value_or(job_);
  reconciler_.emplace(job_);
}

void Cluster::CarryOut(const Action& action) {
  if (action.kind == Action::Kind::kStart) {
    const auto is_worker = [](const auto& one) { return one.second->role == Role::kWorker; };
    if (action.role == Role::kWorker &&
        std::ranges::count_if(listed_, is_worker) >= machines.room_for_workers)
      return reconciler_->OnRefused(action.role, absl::ResourceExhaustedError(""), world_.now());
    if (action.role == Role::kMaster) {
      nodes_.push_back(
          std::make_unique<MasterNode>(*this, job_, reconciler_->supervision().master_restarts()));
    } else if (action.role == Role::kPs) {
      nodes_.push_back(std::make_unique<PsNode>(*this));
    } else if (program_) {
      nodes_.push_back(std::make_unique<ProgramNode>(*this, action.role, program_));
    } else {
      nodes_.push_back(std::make_unique<WorkerNode>(*this));
    }
    Node& node = *(listed_[action.name] = nodes_.back().get());
    node.name = action.name;
    node.pid = static_cast<int>(nodes_.size());
    world_.Note("%s starts as pid %d", node.name, node.pid);
    const absl::Duration lag =
        node.role == Role::kPs
            ? machines.ps_lag * (1 + std::stoi(node.name.substr(node.name.find('-') + 1)) / 5.0)
            : absl::ZeroDuration();
    node.pending_until = world_.now() + lag;
    return world_.After(machines.start + lag + world_.UpTo(absl::Milliseconds(100)), node,
                        [&node] { node.Start(); });
  }
  Node& node = *listed_.at(action.name);
  if (action.kind == Action::Kind::kRemove) {
    listed_.erase(action.name);
  } else if (action.kind == Action::Kind::kStop) {
    node.stopping = true;
    world_.After({}, node, [&node] { node.OnSigterm(); });
  } else if (node.paused_until > world_.now() || !world_.CanReach(operator_, node)) {
    world_.Note("%s is deleted by force, but lives on", node.name);
    node.forgotten = true;
  } else {
    Kill(node);
  }
}

void Cluster::Kill(Node& node) {
  if (!std::exchange(node.alive, false)) return;
  world_.Note("%s (pid %d) is gone", node.name, node.pid);
  for (const auto& other : nodes_) {
    if (other->alive)
      world_.Send(node, *other, [&node, &other = *other] { other.OnDeathOf(node); });
  }
}

Node* Cluster::AnyAlive() {
  return AnyAlive(
      static_cast<Role>(world_.Between(0, job_.spec().model_servers().empty() ? 2 : 3)));
}

Node* Cluster::AnyAlive(Role role) {
  std::vector<Node*> alive;
  for (const auto& node : nodes_) {
    if (node->alive && node->role == role) alive.push_back(node.get());
  }
  return alive.empty() ? nullptr : alive[world_.Between(0, static_cast<int>(alive.size()) - 1)];
}

void Cluster::Strike() {
  Node* victim = AnyAlive();
  if (victim == nullptr) return;
  DamageScores();
  const absl::Duration duration = world_.UpTo(3 * kLease);
  const int die = world_.Between(1, 100);
  if (die <= 25) {
    Kill(*victim);
  } else if (die <= 45) {
    world_.Note("%s is paused for %s", victim->name, absl::FormatDuration(duration));
    victim->paused_until = std::max(victim->paused_until, world_.now() + duration);
  } else if (die <= 55) {
    world_.Note("%s gets SIGTERM", victim->name);
    world_.After({}, *victim, [victim] { victim->OnSigterm(); });
  } else if (die <= 70) {
    const Process* other = AnyAlive();
    if (other == nullptr || other == victim) other = &operator_;
    world_.Note("%s is cut off from pid %d for %s", victim->name, other->pid,
                absl::FormatDuration(duration));
    world_.Cut(*victim, *other, duration);
  } else if (die <= 75) {
    world_.Note("the storage is away for %s", absl::FormatDuration(3 * duration));
    world_.outage_until = world_.now() + 3 * duration;
  } else if (die <= 91) {
    scale_request_.emplace().set_workers(world_.Between(1, 4));
    scale_request_->set_ps(world_.Between(1, std::min(3, job_.spec().ps().partitions())));
    if (world_.Chance(0.3)) scale_request_->set_copies(world_.Between(1, 2));
  } else if (die <= 94) {
    world_.Note("the user presses Ctrl-C");
    reconciler_->Suspend();
  } else if (die <= 97) {
    DamageNewestCheckpoint();
  } else {
    LosePower();
  }
}

bool Cluster::HasEverySecondCopy() const {
  const MasterNode* node = master();
  if (node == nullptr || node->coordinator() == nullptr || world_.now() < healed_at_) return false;
  const pb::JobStatus status = node->coordinator()->Status();
  return status.has_copies() && status.copies().single() == 0 && status.activity() != "restoring" &&
         std::ranges::all_of(status.ps().members(), [&](const pb::JobStatus::Member& ps) {
           return nodes_.at(ps.pid() - 1)->alive;
         });
}

void Cluster::StrikeOneCopy() {
  Node& victim = *AnyAlive(Role::kPs);
  const absl::Duration duration = world_.UpTo(3 * kLease);
  const int die = world_.Between(1, 100);
  healed_at_ = world_.now() + absl::Milliseconds(20);
  if (die <= 50) {
    Kill(victim);
    if (die <= 20) Kill(*master());
  } else if (die <= 55) {
    Kill(*master());
  } else if (die <= 70) {
    world_.Note("%s is paused for %s", victim.name, absl::FormatDuration(duration));
    victim.paused_until = world_.now() + duration;
    healed_at_ += duration;
  } else if (die <= 80) {
    const Node& other = *AnyAlive(Role::kPs);
    world_.Note("%s is cut off from %s for %s", victim.name, other.name,
                absl::FormatDuration(duration));
    world_.Cut(victim, &other == &victim ? *master() : other, duration);
    healed_at_ += duration + kLease;
  } else if (die <= 90) {
    world_.Note("%s gets SIGTERM", victim.name);
    world_.After({}, victim, [&victim] { victim.OnSigterm(); });
  } else {
    scale_request_.emplace().set_ps(world_.Between(2, std::min(4, job_.spec().ps().partitions())));
  }
}

void Cluster::Edit(pb::Job job) {
  world_.Note("the user edits the manifest");
  edited_ = std::move(job);
  reconciler_->Suspend();
}

void Cluster::LosePower() {
  world_.Note("the power fails");
  for (const auto& node : nodes_) node->alive = false;
  world_.disk().LosePower();
  reconciler_.emplace(job_);
}

// Once, and only where there is an earlier checkpoint; the job keeps them all.
void Cluster::DamageNewestCheckpoint() {
  const std::vector<pb::CommitRecord> commit_records =
      ValueOf(Output(world_.disk(), "out").Read()).commit_records;
  if (job_.spec().checkpoint().keep() < 100 || commit_records.size() < 2 || !damaged_.empty())
    return;
  // A partition that has not changed shares its newest file with the earlier checkpoint.
  const std::string& name = commit_records[0].checkpoint().snapshots(0).files().rbegin()->name();
  const auto& earlier = commit_records[1].checkpoint().snapshots(0).files();
  if (std::ranges::count(earlier, name, &pb::StoredFile::name) > 0) return;
  damaged_ = "out/checkpoints/" + name;
  world_.Note("a bit flips in %s", damaged_);
  world_.disk().BytesOf(damaged_).back() ^= 1;
}

// Such files live so briefly that every strike may try.
void Cluster::DamageScores() {
  const auto names = world_.disk().List("out/checkpoints");
  for (const std::string& name : names.value_or(std::vector<std::string>())) {
    if (!name.starts_with("scores-")) continue;
    world_.Note("%s is emptied", name);
    world_.disk().BytesOf("out/checkpoints/" + name).clear();
  }
}

void Cluster::MendDamage() {
  if (!damaged_.empty() && world_.disk().Stat(damaged_).ok())
    world_.disk().BytesOf(damaged_).back() ^= 1;
}

}  // namespace shoal::sim
