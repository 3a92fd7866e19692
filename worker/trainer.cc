#include "worker/trainer.h"

#include "lib/base/clock.h"
#include "lib/base/status.h"
#include "lib/model/isa.h"

namespace shoal {

Trainer::Trainer(const Identity& identity, FileSystem& files, ModelFactory make_model,
                 WorkLoop::Observer observer)
    : identity_(identity),
      fetcher_(files),
      make_model_(std::move(make_model)),
      observer_(std::move(observer)),
      link_(identity) {}

Trainer::~Trainer() {
  {
    const MutexLock lock(mutex_);
    const absl::Time deadline = state_.Leave(Now());
    state_.Obey({});  // Only a push that the observer is owed an answer to goes on.
    WakeThreads();
    changed_.wait_until(mutex_, ToSteady(deadline), [this] {
      mutex_.AssertHeld();
      return !state_.is_busy();
    });
    WakeThreads();
  }
  for (const auto& thread : threads_) thread->thread.join();
}

absl::Status Trainer::Run() {
  return link_.Run(*this, /*patience=*/absl::ZeroDuration(), /*halt=*/{});
}

void Trainer::Leave() {
  const MutexLock lock(mutex_);
  state_.Leave(Now());
  WakeThreads();
  link_.ReportSoon();
}

absl::Status Trainer::Configure(uint64_t job_id, const pb::Setup& setup) {
  SHOAL_ASSIGN_OR_RETURN(const Isa isa, ChooseIsa(setup.isa()));
  const MutexLock lock(mutex_);
  SHOAL_RETURN_IF_ERROR(state_.Configure(setup, identity_.threads));
  while (std::ssize(threads_) < state_.threads()) {
    Thread& thread = *threads_.emplace_back(std::make_unique<Thread>(
        WorkLoop::Options{job_id, fetcher_, *isa.kernels, std::cref(make_model_), observer_},
        identity_.token));
    thread.thread = std::jthread([this, &thread] { Work(thread); });
  }
  return absl::OkStatus();
}

void Trainer::Obey(const pb::Orders& orders) {
  const MutexLock lock(mutex_);
  state_.Obey(orders.worker());
  WakeThreads();
}

void Trainer::Describe(pb::Report& report) {
  const MutexLock lock(mutex_);
  state_.Describe(report, Now());
}

void Trainer::Work(Thread& thread) {
  using Kind = WorkLoop::Action::Kind;
  const std::function<bool()> is_worthwhile = [&] {
    const MutexLock lock(mutex_);
    return thread.loop.IsWorthwhile(state_, Now());
  };
  for (Kind kind = AwaitAction(thread.loop); kind != Kind::kExit; kind = AwaitAction(thread.loop))
    kind == Kind::kCall ? Call(thread) : thread.loop.Compute(is_worthwhile);
  changed_.notify_all();  // The destructor may be waiting.
}

WorkLoop::Action::Kind Trainer::AwaitAction(WorkLoop& loop) {
  const MutexLock lock(mutex_);
  while (true) {
    const WorkLoop::Action action = loop.Next(state_, Now());
    if (action.reports) link_.ReportSoon();
    if (action.kind != WorkLoop::Action::Kind::kWait) return action.kind;
    changed_.wait_until(mutex_, ToSteady(action.until));
  }
}

void Trainer::Call(Thread& thread) {
  const std::span<PsCall> calls = thread.loop.Calls();
  const absl::Time began = Now();
  const absl::Status called = thread.caller.Call(
      calls, began + PsTimeoutOf(thread.loop.spec()), [&](const std::string& address) {
        const MutexLock lock(mutex_);
        return thread.loop.StillAwaits(address, state_, Now());
      });
  thread.loop.OnCalled(called, Now() - began);
}

void Trainer::WakeThreads() {
  changed_.notify_all();
  for (const auto& thread : threads_) thread->caller.Reconsider();
}

}  // namespace shoal
