#include "lib/data/sources/indexer.h"
#include "lib/model/settings.h"
#include "tests/sim/cluster.h"
#include "tests/support/jobs.h"

namespace shoal::sim {

void WorkerNode::Configure(uint64_t job_id, const pb::Setup& setup) {
  job_id_ = job_id;
  setup_ = setup;
  if (threads_.empty())
    threads_.resize(TimeToCompute() > absl::ZeroDuration() ? 1 : world_.Between(1, 2));
}

void WorkerNode::Obey(const pb::Orders& orders) {
  book_.Update(orders.worker());
  for (Thread& thread : threads_) {
    if (thread.round.empty()) {
      TakeRound(thread);
    } else if (!thread.awaited.empty() &&
               !book_.IsWorthwhile(thread.round, thread.runner->has_gradient())) {
      Finish(thread, thread.runner->TakeOutcomes());
    }
  }
}

void WorkerNode::Describe(pb::Report& report) {
  report.mutable_worker()->set_threads(static_cast<int>(threads_.size()));
  book_.Describe(*report.mutable_worker());
  if (failure_) *report.mutable_failure() = *failure_;
}

absl::Duration WorkerNode::TimeToCompute() const {
  return cluster_.machines.batch * (cluster_.machines.slow_pids.contains(pid) ? 4 : 1);
}

void WorkerNode::TakeRound(Thread& thread) {
  if (leaving() || failure_) return;
  thread.round = book_.Take(threads_.size(), thread.runner ? thread.runner->Room() : 1);
  if (thread.round.empty()) return;
  thread.began = world_.now();
  const pb::Assignment& assignment = thread.round.front().piece->assignment;
  if (assignment.has_index()) {
    TurnOutcome outcome;
    *outcome.result.emplace().mutable_index() = ValueOf(IndexFile(
        world_.disk(), assignment.index(), setup_.spec(), assignment.id(), [] { return true; }));
    return world_.After(world_.UpTo(absl::Milliseconds(50)), *this,
                        [this, &thread, outcome] { Finish(thread, {outcome}); });
  }
  if (!thread.runner) {
    thread.runner.emplace(
        job_id_, setup_, baseline::kKernels,
        ValueOf(cluster_.make_model()(SettingsOf(setup_.spec(), setup_.blueprint().statistics()))));
  }
  if (const absl::Status begun = thread.runner->Begin(world_.disk(), thread.round, book_.lag());
      !begun.ok())
    return Fail(begun);
  if (TimeToCompute() > absl::ZeroDuration()) return CallAgain(thread, TimeToCompute());
  Call(thread);
}

void WorkerNode::Call(Thread& thread) {
  if (!book_.IsWorthwhile(thread.round, thread.runner->has_gradient())) {
    return Finish(thread, thread.runner->TakeOutcomes());
  }
  thread.awaited.clear();
  CallAgain(thread, book_.routes() ? kLease / 2 : kLease / 10);
  if (!book_.routes()) return;
  for (PsCall& call : thread.runner->Calls(*book_.routes())) {
    thread.awaited.insert(&call);
    PsNode& ps = cluster_.PsAt(call.address);
    const PsNode::Reply send_back = [this, &ps, &thread, &call,
                                     calls = thread.calls](const pb::PsReply& reply) {
      world_.Send(ps, *this, [this, &thread, &call, calls, reply] {
        if (calls != thread.calls || thread.awaited.erase(&call) == 0) return;
        call.reply = reply;
        if (thread.awaited.empty()) OnReplies(thread);
      });
    };
    world_.Send(*this, ps,
                [&ps, request = call.request, send_back] { ps.Enqueue(request, send_back); });
  }
}

void WorkerNode::OnReplies(Thread& thread) {
  const absl::StatusOr<BatchRunner::Step> step = thread.runner->OnReplies();
  if (!step.ok()) return Fail(step.status());
  if (*step == BatchRunner::Step::kDone) return Finish(thread, thread.runner->TakeOutcomes());
  CallAgain(thread, world_.UpTo(absl::Milliseconds(100)));
}

void WorkerNode::CallAgain(Thread& thread, absl::Duration after) {
  world_.After(after, *this, [this, &thread, calls = ++thread.calls] {
    if (calls == thread.calls) Call(thread);
  });
}

void WorkerNode::Finish(Thread& thread, std::vector<TurnOutcome> outcomes) {
  ++thread.calls;
  thread.awaited.clear();
  const absl::Duration busy = world_.now() - thread.began;
  outcomes.front().totals.set_busy_seconds(absl::ToDoubleSeconds(busy));
  outcomes.front().totals.set_waiting_seconds(absl::ToDoubleSeconds(busy - TimeToCompute()));
  if (book_.Finish(thread.round, std::move(outcomes))) Report();
  thread.round.clear();
  TakeRound(thread);
}

void WorkerNode::Fail(const absl::Status& error) {
  failure_ = FailureFrom(error);
  Report();
}

}  // namespace shoal::sim
