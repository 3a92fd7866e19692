#include "worker/trainer.h"

#include <algorithm>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/spec/spec.h"
#include "lib/base/status.h"
#include "lib/data/sources/indexer.h"
#include "lib/model/calling.h"
#include "lib/model/isa.h"
#include "lib/model/settings.h"

namespace shoal {
namespace {

constexpr absl::Duration kRetryPause = absl::Milliseconds(20);
constexpr absl::Duration kTimeToLeave = absl::Seconds(2);

}  // namespace

Trainer::Trainer(const Identity& identity, FileSystem& files, ModelFactory make_model,
                 Observer observer)
    : token_(identity.token),
      default_threads_(std::max(1, identity.threads)),
      files_(files),
      make_model_(std::move(make_model)),
      observer_(std::move(observer)),
      link_(identity) {}

Trainer::~Trainer() {
  Leave();
  {
    std::unique_lock lock(mutex_);
    book_.Update({});  // Only a push that the observer is owed an answer to goes on.
    Announce();
    changed_.wait_until(lock, ToSteady(*leave_by_), [&] { return busy_ == 0; });
    leave_by_ = absl::InfinitePast();
    Announce();
  }
  for (const auto& bench : benches_) bench->thread.join();
}

absl::Status Trainer::Run() {
  return link_.Run(*this, /*patience=*/absl::ZeroDuration(), /*halt=*/{});
}

void Trainer::Leave() {
  const std::scoped_lock lock(mutex_);
  if (!leave_by_) leave_by_ = Now() + kTimeToLeave;
  Announce();
  link_.ReportSoon();
}

absl::Status Trainer::Configure(uint64_t job_id, const pb::Setup& setup) {
  SHOAL_ASSIGN_OR_RETURN(const Isa isa, ChooseIsa(setup.isa()));
  if (!setup.spec().has_data())
    return Invalid("the job has no spec.data, and so no tasks to train on");
  const std::scoped_lock lock(mutex_);
  setup_ = std::make_shared<pb::Setup>(setup);
  if (!benches_.empty()) return absl::OkStatus();
  job_id_ = job_id;
  kernels_ = isa.kernels;
  const pb::WorkerSpec& worker = setup.spec().worker();
  for (int i = 0; i < (worker.has_threads() ? worker.threads() : default_threads_); ++i) {
    Bench& bench = *benches_.emplace_back(std::make_unique<Bench>(token_));
    bench.thread = std::jthread([this, &bench] { Work(bench); });
  }
  return absl::OkStatus();
}

void Trainer::Obey(const pb::Orders& orders) {
  const std::scoped_lock lock(mutex_);
  book_.Update(orders.worker());
  Announce();
}

void Trainer::Describe(pb::Report& report) {
  const std::scoped_lock lock(mutex_);
  report.mutable_worker()->set_threads(static_cast<int>(benches_.size()));
  book_.Describe(*report.mutable_worker());
  report.set_leaving(leave_by_ && (busy_ == 0 || Now() > *leave_by_));
  if (failure_) *report.mutable_failure() = *failure_;
}

void Trainer::Work(Bench& bench) {
  std::unique_lock lock(mutex_);
  while (!leave_by_ && !failure_) {
    const Round round = book_.Take(benches_.size(), bench.runner ? bench.runner->Room() : 1);
    if (round.empty()) {
      changed_.wait(lock);
      continue;
    }
    const std::shared_ptr<const pb::Setup> setup = setup_;
    bench.lag = book_.lag();
    ++busy_;
    lock.unlock();
    absl::StatusOr<Outcomes> outcomes = Do(bench, round, *setup);
    lock.lock();
    --busy_;
    if (leave_by_) changed_.notify_all();
    if (!outcomes.ok() && !failure_) failure_ = FailureFrom(outcomes.status());
    if (!outcomes.ok() || book_.Finish(round, *std::move(outcomes)) || leave_by_)
      link_.ReportSoon();
  }
}

absl::StatusOr<Trainer::Outcomes> Trainer::Do(Bench& bench, const Round& round,
                                              const pb::Setup& setup) {
  if (const pb::Assignment& work = round.front().piece->assignment;
      work.has_index() || work.has_declare()) {
    Outcomes outcomes(1);
    SHOAL_ASSIGN_OR_RETURN(outcomes.front(), work.has_index() ? Index(round.front(), setup)
                                                              : Declare(round.front(), setup));
    return outcomes;
  }
  if (!bench.runner) {
    absl::StatusOr<std::unique_ptr<Model>> model =
        MakeModelFor(setup.blueprint().layout(), make_model_,
                     SettingsOf(setup.spec(), setup.blueprint().statistics(), setup.isa()));
    SHOAL_RETURN_IF_ERROR(ModelError(model.status()));
    bench.runner.emplace(job_id_, setup, *kernels_, *std::move(model));
    if (observer_) bench.runner->NeverPullAhead();
  }
  const absl::Time began = Now();
  bench.waited = absl::ZeroDuration();
  SHOAL_ASSIGN_OR_RETURN(Outcomes outcomes, RunBatches(bench, round, setup));
  for (size_t i = 0; observer_ && i < round.size(); ++i) {
    if (outcomes[i].totals.records() > 0)
      SHOAL_RETURN_IF_ERROR(ModelError(observer_(round[i].piece->assignment, outcomes[i])));
  }
  if (round.front().piece->assignment.has_train()) {
    outcomes.front().totals.set_busy_seconds(absl::ToDoubleSeconds(Now() - began));
    outcomes.front().totals.set_waiting_seconds(absl::ToDoubleSeconds(bench.waited));
  }
  return outcomes;
}

absl::StatusOr<TurnOutcome> Trainer::Declare(const Turn& turn, const pb::Setup& setup) const {
  const absl::StatusOr<pb::ModelLayout> layout =
      LayoutOf(make_model_, SettingsOf(setup.spec(), turn.piece->assignment.declare(), setup.isa()),
               setup.stored_layout());
  SHOAL_RETURN_IF_ERROR(ModelError(layout.status()));
  TurnOutcome outcome;
  *outcome.result.emplace().mutable_layout() = *layout;
  return outcome;
}

absl::StatusOr<TurnOutcome> Trainer::Index(const Turn& turn, const pb::Setup& setup) {
  absl::StatusOr<pb::FileIndex> index = IndexFile(
      files_, turn.piece->assignment.index(), setup.spec(), turn.piece->assignment.id(), [&] {
        const std::scoped_lock lock(mutex_);
        return IsWorthwhile({turn}, /*has_gradient=*/false);
      });
  TurnOutcome outcome;
  if (absl::IsCancelled(index.status())) return outcome;
  SHOAL_ASSIGN_OR_RETURN(*outcome.result.emplace().mutable_index(), std::move(index));
  return outcome;
}

absl::StatusOr<Trainer::Outcomes> Trainer::RunBatches(Bench& bench, const Round& round,
                                                      const pb::Setup& setup) {
  BatchRunner& runner = *bench.runner;
  SHOAL_RETURN_IF_ERROR(runner.Begin(files_, round, bench.lag));
  const auto still_wanted = [&](const std::string& address) {
    const std::scoped_lock lock(mutex_);
    const auto routes = book_.routes();
    if (routes && std::ranges::find(routes->addresses(), address) == routes->addresses().end())
      return false;
    // A task's last push may end it before the answer gets here, and the observer is owed that.
    const bool is_owed =
        observer_ && routes && runner.has_gradient() && HasTime(/*has_gradient=*/true);
    return is_owed || IsWorthwhile(round, runner.has_gradient());
  };

  std::shared_ptr<const pb::Routes> routes;
  for (auto step = BatchRunner::Step::kGoOn; step != BatchRunner::Step::kDone;) {
    {
      std::unique_lock lock(mutex_);
      if (step == BatchRunner::Step::kTryAgainLater && book_.routes() == routes) {
        changed_.wait_until(lock, ToSteady(Now() + kRetryPause));
      }
      // Under one lock, so that a voided assignment never meets the routes that came after it.
      if (!IsWorthwhile(round, runner.has_gradient())) break;
      routes = book_.routes();
    }
    step = BatchRunner::Step::kTryAgainLater;
    if (!routes) continue;
    const std::span<PsCall> calls = runner.Calls(*routes);
    const absl::Time called_at = Now();
    const absl::Status called =
        bench.caller.Call(calls, LeaseOf(setup.spec()) + absl::Seconds(5), still_wanted);
    bench.waited += Now() - called_at;
    if (called.ok()) {
      SHOAL_ASSIGN_OR_RETURN(step, runner.OnReplies());
    } else if (absl::IsDeadlineExceeded(called) &&
               (runner.has_gradient() || !round.front().version())) {
      LogWarning("ps %s; trying again", called.message());
    }
  }
  return runner.TakeOutcomes();
}

bool Trainer::HasTime(bool has_gradient) const {
  return !leave_by_ || (has_gradient && Now() < *leave_by_);
}

bool Trainer::IsWorthwhile(const Round& round, bool has_gradient) const {
  return HasTime(has_gradient) && book_.IsWorthwhile(round, has_gradient);
}

void Trainer::Announce() {
  changed_.notify_all();
  for (const auto& bench : benches_) bench->caller.Reconsider();
}

}  // namespace shoal
