#include "lib/data/indexer.h"
#include "lib/model/settings.h"
#include "tests/sim/cluster.h"
#include "tests/support/jobs.h"

namespace shoal::sim {

void WorkerNode::Configure(uint64_t job_id, const pb::Setup& setup) {
  job_id_ = job_id;
  setup_ = setup;
  if (threads_.empty()) threads_.resize(world_.Between(1, 2));
}

void WorkerNode::Obey(const pb::Orders& orders) {
  book_.Update(orders.worker());
  for (Thread& thread : threads_) {
    if (!thread.turn) {
      TakeTurn(thread);
    } else if (!thread.awaited.empty() &&
               !book_.IsWorthwhile(*thread.turn, thread.runner->has_gradient())) {
      Finish(thread, thread.runner->TakeOutcome());
    }
  }
}

void WorkerNode::Describe(pb::Report& report) {
  report.mutable_worker()->set_threads(static_cast<int>(threads_.size()));
  book_.Describe(*report.mutable_worker());
  if (failure_) *report.mutable_failure() = *failure_;
}

void WorkerNode::TakeTurn(Thread& thread) {
  if (leaving() || failure_) return;
  thread.turn = book_.Take();
  if (!thread.turn) return;
  const pb::Assignment& assignment = thread.turn->piece->assignment;
  if (assignment.has_index()) {
    TurnOutcome outcome;
    *outcome.result.emplace().mutable_index() = ValueOf(IndexFile(
        world_.disk(), assignment.index(), setup_.spec(), assignment.id(), [] { return true; }));
    return world_.After(world_.UpTo(absl::Milliseconds(50)), *this,
                        [this, &thread, outcome] { Finish(thread, outcome); });
  }
  if (!thread.runner) {
    thread.runner.emplace(
        job_id_, setup_, baseline::kKernels,
        ValueOf(cluster_.make_model()(SettingsOf(setup_.spec(), setup_.blueprint().statistics()))));
  }
  if (const absl::Status begun = thread.runner->Begin(world_.disk(), *thread.turn); !begun.ok())
    return Fail(begun);
  Call(thread);
}

void WorkerNode::Call(Thread& thread) {
  if (!book_.IsWorthwhile(*thread.turn, thread.runner->has_gradient())) {
    return Finish(thread, thread.runner->TakeOutcome());
  }
  thread.awaited.clear();
  CallAgain(thread, book_.routes() ? kLease / 2 : kLease / 10);
  if (!book_.routes()) return;
  for (PsCall& call : thread.runner->Calls(*book_.routes())) {
    thread.awaited.insert(&call);
    PsNode& ps = cluster_.PsAt(call.address);
    const PsNode::Reply send_back = [this, &ps, &thread, &call,
                                     round = thread.round](const pb::PsReply& reply) {
      world_.Send(ps, *this, [this, &thread, &call, round, reply] {
        if (round != thread.round || thread.awaited.erase(&call) == 0) return;
        call.reply = reply;
        if (thread.awaited.empty()) OnReplies(thread);
      });
    };
    world_.Send(*this, ps,
                [&ps, request = call.request, send_back] { ps.Serve(request, send_back); });
  }
}

void WorkerNode::OnReplies(Thread& thread) {
  const absl::StatusOr<BatchRunner::Step> step = thread.runner->OnReplies();
  if (!step.ok()) return Fail(step.status());
  if (*step == BatchRunner::Step::kDone) return Finish(thread, thread.runner->TakeOutcome());
  CallAgain(thread, world_.UpTo(absl::Milliseconds(100)));
}

void WorkerNode::CallAgain(Thread& thread, absl::Duration after) {
  world_.After(after, *this, [this, &thread, round = ++thread.round] {
    if (round == thread.round) Call(thread);
  });
}

void WorkerNode::Finish(Thread& thread, TurnOutcome outcome) {
  ++thread.round;
  thread.awaited.clear();
  if (book_.Finish(*thread.turn, std::move(outcome))) Report();
  thread.turn.reset();
  TakeTurn(thread);
}

void WorkerNode::Fail(const absl::Status& error) {
  failure_ = FailureFrom(error);
  Report();
}

}  // namespace shoal::sim
