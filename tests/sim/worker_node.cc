#include "tests/sim/cluster.h"

namespace shoal::sim {

void WorkerNode::OnSigterm() {
  state_.Leave(world_.now());
  WakeThreads();
  MemberNode::OnSigterm();
}

void WorkerNode::Configure(uint64_t job_id, const pb::Setup& setup) {
  const bool is_timed = cluster_.machines.batch > absl::ZeroDuration();
  SHOAL_CHECK(state_.Configure(setup, is_timed ? 1 : world_.Between(1, 2)).ok());
  while (std::ssize(threads_) < state_.threads()) {
    threads_.emplace_back(
        WorkLoop::Options{job_id, fetcher_, baseline::kKernels, cluster_.make_model()});
  }
}

void WorkerNode::Obey(const pb::Orders& orders) {
  state_.Obey(orders.worker());
  WakeThreads();
}

void WorkerNode::Describe(pb::Report& report) { state_.Describe(report, world_.now()); }

void WorkerNode::WakeThreads() {
  for (Thread& thread : threads_) {
    const auto is_awaited = [&](const std::string& address) {
      return thread.loop.StillAwaits(address, state_, world_.now());
    };
    if (thread.is_waiting) {
      Act(thread);
    } else if (!std::ranges::all_of(thread.awaited, is_awaited)) {
      EndCall(thread, absl::CancelledError());
    }
  }
}

void WorkerNode::Act(Thread& thread) {
  using Kind = WorkLoop::Action::Kind;
  const WorkLoop::Action action = thread.loop.Next(state_, world_.now());
  ++thread.actions;
  thread.is_waiting = action.kind == Kind::kWait;
  if (action.reports) Report();
  const auto go_on = [this, &thread] { Act(thread); };
  if (action.kind == Kind::kCompute) {
    thread.loop.Compute([] { return true; });
    thread.has_called = false;
    world_.After(TimeToCompute(), *this, go_on);
  } else if (action.kind == Kind::kCall) {
    Call(thread);
  } else if (action.until != absl::InfiniteFuture()) {
    world_.After(action.until - world_.now(), *this, DuringThisAction(thread, go_on));
  }
}

absl::Duration WorkerNode::TimeToCompute() {
  const Machines& machines = cluster_.machines;
  if (machines.batch > absl::ZeroDuration())
    return machines.batch * (machines.slow_pids.contains(pid) ? 4 : 1);
  return world_.Chance(0.1) ? world_.UpTo(absl::Milliseconds(50)) : absl::ZeroDuration();
}

void WorkerNode::Call(Thread& thread) {
  thread.called_at = world_.now();
  const std::span<PsCall> calls = thread.loop.Calls();
  for (const PsCall& call : calls) thread.awaited.insert(call.address);
  // A push lags behind its pull, so that faults can fall between the two.
  const absl::Duration lag = std::exchange(thread.has_called, true)
                                 ? world_.UpTo(absl::Milliseconds(100))
                                 : absl::ZeroDuration();
  world_.After(lag, *this, DuringThisAction(thread, [this, &thread, calls] {
                 for (PsCall& call : calls) Send(thread, call);
               }));
  // A stream breaks where a message is lost.
  world_.After(lag + kLease / 2, *this, DuringThisAction(thread, [this, &thread] {
                 EndCall(thread, absl::UnavailableError("the stream broke"));
               }));
}

void WorkerNode::Send(Thread& thread, PsCall& call) {
  PsNode& ps = cluster_.PsAt(call.address);
  const PsNode::Reply send_back = [this, &ps, &thread, &call, action = thread.actions](
                                      const pb::PsReply& reply, const Attachment& weights) {
    world_.Send(ps, *this, [this, &thread, &call, action, reply, weights] {
      if (action != thread.actions || thread.awaited.erase(call.address) == 0) return;
      call.reply = reply;
      call.weights = weights;
      if (thread.awaited.empty()) EndCall(thread, absl::OkStatus());
    });
  };
  std::shared_ptr<CallerMemory>& memory = thread.streams[call.address];
  if (!memory) memory = std::make_shared<CallerMemory>();
  const PsNode::Request request{call.request, Attachment::Join(call.gradients, Attachment::OnHeap),
                                memory};
  world_.Send(*this, ps, [&ps, request, send_back] { ps.Enqueue(request, send_back); });
}

void WorkerNode::EndCall(Thread& thread, const absl::Status& called) {
  for (const std::string& address : std::exchange(thread.awaited, {}))
    thread.streams.erase(address);
  thread.loop.OnCalled(called, world_.now() - thread.called_at);
  Act(thread);
}

World::Step WorkerNode::DuringThisAction(const Thread& thread, World::Step step) {
  return [&thread, action = thread.actions, step = std::move(step)] {
    if (action == thread.actions) step();
  };
}

}  // namespace shoal::sim
