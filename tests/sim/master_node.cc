#include "lib/base/status.h"
#include "lib/spec/job_status.h"
#include "tests/sim/cluster.h"

namespace shoal::sim {

MasterNode::MasterNode(Cluster& cluster, pb::Job job, int restarts)
    : Node(cluster, Role::kMaster),
      job_(std::move(job)),
      restarts_(restarts),
      status_without_job_(BlankStatus(job_)) {
  status_without_job_.set_activity(kStarting);
}

void MasterNode::Start() {
  TakeOverJob();
  world_.Every(kLease / 8, *this, [this] {
    if (coordinator_) Advance();
    const bool needed = coordinator_ && coordinator_->has_leaving_ps();
    if (told_the_end_ || (leaving_ && !needed) || (coordinator_ && coordinator_->fenced())) Exit();
  });
}

void MasterNode::TakeOverJob() {
  absl::StatusOr<StartingState> start =
      TakeOver(output_, job_, restarts_ > 0 ? Occasion::kMasterRestart : Occasion::kStart,
               world_.Bits() | 1, "baseline");
  if (start.ok()) {
    coordinator_.emplace(*std::move(start), world_.now());
  } else if (absl::IsUnavailable(start.status())) {
    world_.After(kLease / 4, *this, [this] { TakeOverJob(); });
  } else {
    status_without_job_ = Ended(status_without_job_, pb::JobStatus::Failed,
                                ReasonFor(start.status()), MessageOf(start.status()));
  }
}

void MasterNode::OnDeathOf(Node& other) {
  if (const auto* member = dynamic_cast<MemberNode*>(&other)) OnHangUp(*member);
}

void MasterNode::OnReport(MemberNode& from, const pb::Report& report) {
  if (!coordinator_) return;
  peers_[from.id()] = &from;
  coordinator_->OnReport(report, world_.now());
  if (world_.Chance(0.8)) Advance();  // A busy master lets reports share one.
}

void MasterNode::OnQuestion(pb::Question question, std::shared_ptr<RpcPeer> client) {
  if (!coordinator_) return client->Cancel();
  clients_[question.id().client()] = std::move(client);
  coordinator_->OnQuestion(std::move(question));
  Advance();
}

void MasterNode::OnHangUp(const MemberNode& from) {
  if (!coordinator_) return;
  coordinator_->OnDisconnect(from.id(), world_.now());
  Advance();
}

void MasterNode::RollBack(const pb::Rollback& request) {
  if (!coordinator_) return;
  coordinator_->RollBack(request, [this](const absl::Status& outcome) {
    world_.Note("the rollback is over: %s", outcome.ToString());
  });
  Advance();
}

pb::SupervisionReply MasterNode::Supervise(const pb::Supervision& supervision) {
  pb::SupervisionReply reply;
  if (coordinator_) {
    coordinator_->OnSupervision(supervision, world_.now());
    Advance();
    coordinator_->ListSilent(reply);
  }
  *reply.mutable_status() = coordinator_ ? coordinator_->Status() : status_without_job_;
  told_the_end_ = HasEnded(reply.status());
  return reply;
}

void MasterNode::Advance() {
  Coordinator::Effects effects = coordinator_->Advance(world_.now());
  for (const pb::Event& event : effects.events) {
    world_.Note("master (pid %d): %s", pid, event.message());
    cluster_.seen.insert(event.type());
    if (cluster_.must_lose_nothing &&
        (event.type() == pb::Event::Restored || event.type() == pb::Event::RolledBack))
      cluster_.broken_promise.Update(Invalid("with one copy spared: %s", event.message()));
    if (cluster_.on_event) world_.Check([&] { cluster_.on_event(event); });
    if (event.type() == pb::Event::Autoscaled) cluster_.decisions.push_back(event.message());
  }
  for (const auto& [id, answer] : effects.answers) clients_.at(id)->Send(answer);
  for (auto& [id, orders] : effects.orders) {
    MemberNode& member = *peers_.at(id);
    world_.Send(*this, member,
                [this, &member, orders = std::move(orders)] { member.OnOrders(*this, orders); });
  }
  if (effects.poll) {
    world_.After(world_.UpTo(absl::Milliseconds(30)), *this, [this, poll = *effects.poll] {
      if (!source_) source_ = Source::For(job_, output_);
      world_.After(world_.UpTo(absl::Milliseconds(60)), *this,
                   [this, polled = source_->Next(poll, world_.now())] {
                     coordinator_->OnPolled(polled, world_.now());
                     Advance();
                   });
    });
  }
  if (effects.reads_output) {
    world_.After(world_.UpTo(absl::Milliseconds(50)), *this,
                 [this] { coordinator_->OnOutputRead(output_.Read()); });
  }
  if (!effects.commit) return;
  world_.After(world_.UpTo(absl::Milliseconds(50)), *this,
               [this, commit = *std::move(effects.commit)] {
                 world_.After(world_.UpTo(absl::Milliseconds(50)), *this,
                              [this, committed = CarryOut(output_, commit)] {
                                coordinator_->OnCommitted(committed, world_.now());
                                Advance();
                              });
               });
}

}  // namespace shoal::sim
