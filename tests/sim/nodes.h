#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "lib/member/link_state.h"
#include "lib/net/rpc.h"
#include "master/coordinator.h"
#include "operator/reconciler.h"
#include "ps/transfers.h"
#include "tests/sim/world.h"
#include "worker/work_loop.h"

// Stand-ins for the shells of the three roles. Every decision in them is made by shipped code.
namespace shoal::sim {

class Cluster;
class MemberNode;

class Node : public Process {
 public:
  Node(Cluster& cluster, Role node_role);

  virtual void Start() = 0;
  virtual void OnSigterm() = 0;
  virtual void OnDeathOf(Node& /*other*/) {}
  // The simulation is over, and every node still exists.
  virtual void Unwind() {}

  const Role role;
  absl::Time pending_until = absl::InfinitePast();
  bool stopping = false;
  bool succeeded = false;  // Its program has run to its end.
  bool forgotten = false;  // Deleted by force: the reconciler thinks that it is gone.

 protected:
  void Exit() { world_.kill(*this); }

  Cluster& cluster_;
  World& world_;
  const Output output_;
};

class MasterNode final : public Node {
 public:
  MasterNode(Cluster& cluster, pb::Job job, int restarts);

  void Start() override;
  void OnSigterm() override { leaving_ = true; }
  void OnDeathOf(Node& other) override;

  void OnReport(MemberNode& from, const pb::Report& report);
  void OnQuestion(pb::Question question, std::shared_ptr<RpcPeer> client);
  void OnHangUp(const MemberNode& from);
  void RollBack(const pb::Rollback& request);
  // Null until it has read its output.
  const Coordinator* coordinator() const { return coordinator_ ? &*coordinator_ : nullptr; }
  pb::SupervisionReply Supervise(const pb::Supervision& supervision);

 private:
  void TakeOverJob();
  void Advance();

  const pb::Job job_;
  const int restarts_;
  std::optional<Coordinator> coordinator_;
  std::unique_ptr<Source> source_;
  pb::JobStatus status_without_job_;
  std::map<MemberId, MemberNode*> peers_;
  std::map<uint64_t, std::shared_ptr<RpcPeer>> clients_;
  bool leaving_ = false;
  bool told_the_end_ = false;
};

class MemberNode : public Node {
 public:
  MemberNode(Cluster& cluster, Role node_role) : Node(cluster, node_role) {}

  void Start() override;
  void OnSigterm() override;
  void OnDeathOf(Node& other) override;

  void OnOrders(const MasterNode& from, pb::Orders orders);
  MemberId id() const { return pid; }

 protected:
  virtual void Configure(uint64_t job_id, const pb::Setup& setup) = 0;
  virtual void Obey(const pb::Orders& orders) = 0;
  virtual void Describe(pb::Report& report) = 0;
  virtual void OnOutOfTouch() {}

  void Report();

 private:
  void LoseTouch();

  std::optional<LinkState> link_state_;
  MasterNode* master_ = nullptr;
  absl::Time heard_;
  absl::Time leaving_since_ = absl::InfiniteFuture();
};

class PsNode final : public MemberNode {
 public:
  struct Request {
    pb::PsRequest message;
    Attachment gradients;
    // Its stream's. A late or repeated request finds it as newer ones have left it.
    std::shared_ptr<CallerMemory> memory = std::make_shared<CallerMemory>();
  };
  using Reply = std::function<void(const pb::PsReply&, const Attachment& weights)>;

  explicit PsNode(Cluster& cluster) : MemberNode(cluster, Role::kPs) {}

  void Enqueue(const Request& request, const Reply& reply);

 private:
  void Serve(const Request& request, const Reply& reply);
  void Configure(uint64_t job_id, const pb::Setup& setup) override;
  void Obey(const pb::Orders& orders) override;
  void Describe(pb::Report& report) override;
  void OnOutOfTouch() override;

  void Write(const std::vector<SnapshotFile>& files);
  void Ask(const std::string& source);
  void OnAsked(PsNode& follower, const pb::FeedRequest& request, int stream);
  void Feed();
  void PassOnNews();

  std::optional<Host> host_;
  double share_ = 1;  // Of the model.
  absl::Time busy_until_;
  std::vector<std::pair<Request, Reply>> parked_;
  Host::Sources sources_;
  std::map<std::string, int> streams_;  // By source: the number of the request in flight.
  int requests_ = 0;
  std::map<int, std::pair<pb::FeedRequest, int>> asking_;  // By the follower's pid.
};

class WorkerNode final : public MemberNode {
 public:
  explicit WorkerNode(Cluster& cluster) : MemberNode(cluster, Role::kWorker) {}

  void OnSigterm() override;

 private:
  struct Thread {
    explicit Thread(WorkLoop::Options options) : loop(std::move(options)) {}

    WorkLoop loop;
    int actions = 0;  // Counts them. A timer or a reply of an earlier one is ignored.
    bool is_waiting = true;
    bool has_called = false;  // Since it last computed.
    absl::Time called_at;
    std::set<std::string> awaited;                                 // Addresses.
    std::map<std::string, std::shared_ptr<CallerMemory>> streams;  // What each ps keeps for it.
  };

  void Configure(uint64_t job_id, const pb::Setup& setup) override;
  void Obey(const pb::Orders& orders) override;
  void Describe(pb::Report& report) override;

  void WakeThreads();
  void Act(Thread& thread);
  absl::Duration TimeToCompute();
  void Call(Thread& thread);
  void Send(Thread& thread, PsCall& call);
  void EndCall(Thread& thread, const absl::Status& called);
  static World::Step DuringThisAction(const Thread& thread, World::Step step);

  TaskFetcher fetcher_{world_.disk()};
  WorkerState state_;
  std::deque<Thread> threads_;
};

}  // namespace shoal::sim
