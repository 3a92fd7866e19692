// The Coordinator's members and stages.
#include "master/coordinator.h"

#include <algorithm>

#include "lib/checkpoint/verdict.h"
#include "lib/spec/autoscale.h"
#include "lib/spec/job_status.h"
#include "lib/spec/spec.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/model/settings.h"

namespace shoal {
namespace {

// Long enough for a member that lives to have found its master again.
constexpr absl::Duration kTimeToReconnect = absl::Milliseconds(500);

constexpr int kCrashesUntilBlamed = 3;

}  // namespace

Coordinator::Coordinator(Inheritance inheritance, absl::Time now)
    : manifest_(std::move(inheritance.manifest)),
      lease_(LeaseOf(spec())),
      serials_(manifest_.incarnation()),
      events_(manifest_.events()),
      members_(lease_, now),
      meter_(manifest_.counters()),
      history_(manifest_.history()),
      autoscaler_(spec(), manifest_.autoscaled(), events_),
      warm_start_(std::move(inheritance.warm_start)),
      claims_until_(inheritance.may_have_ps ? now + kTimeToReconnect : now),
      shown_ledger_(manifest_.checkpoint().ledger()),
      shown_version_(manifest_.checkpoint().version()),
      next_checkpoint_(now + absl::Seconds(spec().checkpoint().every_seconds())) {
  CopyAutoscale(spec(), supervision_);
  setup_.set_revision(serials_.Next());
  *setup_.mutable_spec() = spec();
  setup_.set_isa(manifest_.isa());
  if (manifest_.rereads_source()) *setup_.mutable_stored_layout() = manifest_.blueprint().layout();
  if (IsCustom(spec())) {
    desk_.emplace(Desk::Surroundings{manifest_, setup_, members_, [this]() -> const pb::Routes& {
                                       return placement_->routes();
                                     }});
  }

  if (manifest_.has_checkpoint()) {
    events_.Add(now, pb::Event::MasterStarted,
                "resuming; the last checkpoint is number %d, at version %d",
                manifest_.checkpoint().number(), VersionOf(manifest_.checkpoint()));
  } else {
    events_.Add(now, pb::Event::MasterStarted, "%s",
                inheritance.may_have_ps ? "a new master has taken over" : "starting");
  }
  for (const std::string& warning : inheritance.warnings)
    events_.Add(now, pb::Event::Warning, "%s", warning);
  if (inheritance.index) AdoptPlan(*std::move(inheritance.index), now);
}

void Coordinator::OnReport(pb::Report report, absl::Time now) {
  const MemberId id = report.identity().instance();
  if (id == 0 || report.role_case() == pb::Report::ROLE_NOT_SET) return;
  if (report.job_id() != 0 && report.job_id() != manifest_.job_id()) {
    FillHeader(effects_.orders.emplace_back(id, pb::Orders()).second);  // It will see, and exit.
    return;
  }
  fenced_ = fenced_ || report.incarnation() > manifest_.incarnation();

  if (const Member* known = members_.Find(id)) {
    if (report.sequence() <= known->report.sequence()) return;
    constexpr int64_t kLossWindow = 50'000;
    meter_.OnTotals(
        known->report.worker().totals(), report.worker().totals(),
        plan_ ? std::min(kLossWindow, DivideUp(plan_->train_records(), 2)) : kLossWindow);
  } else if (!ended()) {
    silent_.erase(report.identity().name());
    events_.Add(now, pb::Event::Joined, "%s joined", report.identity().name());
  }
  const Member& member = members_.Hear(std::move(report), now);
  if (member.report.has_failure() && !failure_) OnFailure(member.report.failure(), now);
  if (stage_ && !member.is_ps()) stage_->OnReport(member, now);
}

// What was trained before the data went wrong is saved first. With nothing trained there must be no
// checkpoint, or the output would refuse the mended data.
void Coordinator::OnFailure(const pb::Failure& failure, absl::Time now) {
  if (failure.reason() == kDiverged || !StageAs<TrainingStage>() || shown_version_ == 0)
    return Fail(failure.reason(), failure.message(), now);
  failure_ = {pb::JobStatus::Failed, failure.reason(), failure.message()};
  if (!suspended_at_) suspended_at_ = now;
}

void Coordinator::OnQuestion(pb::Question question) {
  if (desk_) return desk_->OnQuestion(std::move(question));
  pb::Answer& answer = effects_.answers.emplace_back(question.id().client(), pb::Answer()).second;
  answer.set_number(question.id().number());
  answer.set_code(static_cast<int>(absl::StatusCode::kFailedPrecondition));
  answer.set_message("only a job whose spec.model.type is custom has variables");
}

void Coordinator::OnDisconnect(MemberId id, absl::Time now) {
  if (Member* member = members_.Find(id)) Remove(*member, "its connection dropped", now);
}

void Coordinator::Remove(Member& member, const char* how, absl::Time now) {
  last_work_[member.name()] = WorkOf(member.id());
  const int requeued = Release(member.id());
  if (member.dismissed) {
    if (!ended()) events_.Add(now, pb::Event::Left, "%s left", member.name());
  } else if (member.is_ps()) {
    events_.Add(now, pb::Event::Lost, "%s was lost with %s: %s", member.name(),
                Counted(placement_ ? placement_->PartitionsOf(member.id()) : 0, "partition"), how);
  } else if (member.report.worker().threads() == 0 && desk_) {
    events_.Add(now, pb::Event::Lost, "%s was lost: %s", member.name(), how);
  } else {
    events_.Add(now, pb::Event::Lost, "%s was lost, and %s requeued: %s", member.name(),
                Counted(requeued, "task"), how);
  }
  // Its connection may only have flickered, and then the others should still wait for it.
  if (desk_) absent_[member.id()] = member.dismissed ? now : now + kTimeToReconnect;
  members_.Remove(member.id());
}

int Coordinator::Release(MemberId worker) {
  const int requeued = stage_ ? stage_->dealer().Release(worker) : 0;
  meter_.OnRequeued(requeued);
  return requeued;
}

std::vector<std::string> Coordinator::WorkOf(MemberId worker) const {
  std::vector<std::string> work;
  for (const Grant& grant : GrantsOf(worker)) work.push_back(DescribeWork(grant.assignment));
  return work;
}

void Coordinator::OnSupervision(const pb::Supervision& supervision, absl::Time now) {
  const pb::Scale before = replicas();
  autoscaler_.OnSupervision(supervision, now);
  if ((replicas().workers() != before.workers() && !supervision.has_worker_autoscale()) ||
      (replicas().ps() != before.ps() && !supervision.has_ps_autoscale())) {
    events_.Add(now, pb::Event::Scaled, "scaling to %s and %d ps",
                Counted(replicas().workers(), "worker"), replicas().ps());
  }
  for (auto& [id, ps] : members_.ps()) {
    ps.draining = ps.draining || std::ranges::count(supervision.drain(), ps.name()) > 0;
  }
  for (const pb::Supervision::Crash& crash : supervision.crashes()) {
    if (crash.number() > crashes_seen_) OnCrash(crash, now);
  }
  if (supervision.suspend() && !suspended_at_) suspended_at_ = now;
  supervision_ = supervision;
  if (desk_) desk_->OnSupervision(supervision);
  AdoptEdits();
}

// They are stored with the next commit. Until then the reconciler tells any new master too.
void Coordinator::AdoptEdits() {
  if (ended()) return;
  pb::JobSpec& spec = *manifest_.mutable_job()->mutable_spec();
  if (supervision_.epochs() > spec.training().epochs())
    spec.mutable_training()->set_epochs(supervision_.epochs());
  if (!supervision_.has_checkpoint()) return;
  const absl::Time counted_from =
      next_checkpoint_ - absl::Seconds(spec.checkpoint().every_seconds());
  *spec.mutable_checkpoint() = supervision_.checkpoint();
  next_checkpoint_ = counted_from + absl::Seconds(spec.checkpoint().every_seconds());
}

void Coordinator::OnCrash(const pb::Supervision::Crash& crash, absl::Time now) {
  crashes_seen_ = crash.number();
  for (const std::string& work : std::exchange(last_work_[crash.member()], {})) {
    if (++crashes_by_work_[work] < kCrashesUntilBlamed) continue;
    Fail("TaskKillsWorkers",
         absl::StrFormat("%d workers crashed on the same task, the last by %s. It reads %s",
                         kCrashesUntilBlamed, crash.cause(), work),
         now);
  }
}

Coordinator::Effects Coordinator::Advance(absl::Time now) {
  if (fenced_) return {};
  for (const MemberId id : members_.Expired(now)) {
    Member& member = *members_.Find(id);
    silent_[member.name()] = member.report.identity();
    Remove(member, "its lease ran out", now);
    effects_.expired.push_back(id);
  }
  std::erase_if(absent_, [&](const auto& entry) {
    const auto& [id, deadline] = entry;
    const bool is_back = members_.Find(id) != nullptr;
    if (!is_back && now >= deadline) desk_->OnGone(id);
    return is_back || now >= deadline;
  });
  if (!ended()) OpenStage(now);
  if (!ended()) Place(now);
  if (!ended()) {
    TrackProgress(now);
    if (placement_ && history_.IsDue(now)) history_.Add(Status(), now);
    Persist(now);
  }
  if (!ended() && autoscaler_.is_on()) Autoscale(now);
  DismissLeavers(now);
  if (!ended()) Deal(now);
  if (desk_ && !ended()) effects_.answers = desk_->TakeAnswers();
  for (Members* group : members_.groups()) {
    for (auto& [id, member] : *group) SendOrders(member, now);
  }
  effects_.events = events_.TakeNew();
  return std::exchange(effects_, {});
}

void Coordinator::AdoptPlan(pb::DataIndex index, absl::Time now) {
  absl::StatusOr<std::unique_ptr<const TaskPlan>> plan = TaskPlan::Create(spec(), std::move(index));
  if (!plan.ok()) return Fail("BadData", MessageOf(plan.status()), now);
  plan_ = *std::move(plan);
  if (IsSync(spec()) && replicas().workers() > plan_->shape().lanes()) {
    events_.Add(now, pb::Event::Warning,
                "only %d of the %d workers will train, since a step has that many batches; raise "
                "spec.training.batchesPerStep",
                plan_->shape().lanes(), replicas().workers());
  }
}

void Coordinator::OpenStage(absl::Time now) {
  if (!spec().has_data() && !manifest_.has_blueprint()) return;
  if (spec().has_data() && !manifest_.has_index()) {
    if (!stage_ && !plan_) stage_ = std::make_unique<IndexingStage>(manifest_, serials_);
    return;
  }
  if (IsFinished(manifest_)) return Conclude(now);
  if (manifest_.rereads_source()) {
    if (!stage_)
      stage_ = std::make_unique<DeclaringStage>(manifest_.blueprint().statistics(), serials_);
    return;
  }
  if (!placement_) {
    placement_.emplace(manifest_, serials_, events_, claims_until_);
    setup_.set_revision(serials_.Next());
    setup_.clear_stored_layout();
    *setup_.mutable_blueprint() = manifest_.blueprint();
  }
  if (MilestoneIsSaved() && !StageAs<EvaluationStage>()) {
    stage_ = std::make_unique<EvaluationStage>(
        *plan_, ObjectiveOf(spec(), manifest_.blueprint().statistics()),
        manifest_.checkpoint().version(), serials_);
  } else if (!stage_ && plan_) {
    stage_ = std::make_unique<TrainingStage>(*plan_, NextMilestone(manifest_), serials_, lease_);
  }
}

bool Coordinator::MilestoneIsReached() const {
  if (spec().has_data()) return common_ && shown_version_ >= NextMilestone(manifest_);
  return supervision_.completed_size() >= std::max(1, replicas().workers());
}

void Coordinator::Conclude(absl::Time now) {
  if (const std::optional<std::string> why = WhyWorseThanConstant(manifest_))
    return Fail(kWorseThanConstant, *why, now);
  End(pb::JobStatus::Succeeded, "", WhyItEnded(), now);
}

std::string Coordinator::WhyItEnded() const {
  if (!HasStoppedEarly(manifest_)) return "";
  const pb::EarlyStoppingSpec& stopping = spec().training().early_stopping();
  return absl::StrFormat(
      "stopped early, since %s did not improve in %s; the model is that of version %d",
      pb::EarlyStoppingSpec::Metric_Name(stopping.metric()),
      Counted(stopping.patience(), "evaluation"), manifest_.best().version());
}

void Coordinator::Place(absl::Time now) {
  if (!placement_) return;
  const Placement::Outcome outcome =
      placement_->Update({.ps = members_.ps(),
                          .manifest = manifest_,
                          .desired_ps = replicas().ps(),
                          .may_restore = !writing_,
                          .may_move = !save_ && !suspended_at_,
                          .now = now,
                          .needs_every_ps = autoscaler_.NeedsEveryPs(members_.ps())});
  if (outcome.failure) return Fail("StorageError", *outcome.failure, now);
  if (outcome.damage && !writing_ && now >= retry_at_) {
    events_.Add(now, pb::Event::Warning, "%s", *outcome.damage);
    BeginCommit(Writing::kFallBack).damage = outcome.damage;
  }
  if (outcome.rolled_back && desk_) desk_->BeginEra(serials_.Next());
  if (outcome.voids_assignments) {
    common_.reset();
    // The model that is being evaluated is the checkpoint, so a restore does not disturb it.
    if (StageAs<TrainingStage>()) stage_.reset();
    OpenStage(now);
  }
}

void Coordinator::TrackProgress(absl::Time now) {
  if (placement_ && placement_->settled() && desk_)
    desk_->journal().OnFollowed(placement_->LowestSequence());
  if (placement_ && placement_->settled() && plan_) {
    // In sync mode all snapshots must be of one version.
    if (!save_ || save_->AllPinned(members_.ps())) placement_->CommitStepIfStaged();
    const bool after_restore = !common_;
    const Ledger& common = common_.emplace(placement_->CommonLedger(members_.ps()));
    const int64_t lost = Ledger(shown_ledger_).batches() - common.batches();
    if (after_restore && lost > 0) {
      events_.Add(now, pb::Event::Replaying, "replaying %s", Counted(lost, "batch"));
    }
    shown_ledger_ = common.ToProto();
    shown_version_ = placement_->LowestVersion();
    if (auto* training = StageAs<TrainingStage>())
      training->OnProgress(common, placement_->committed_version());
  }
  if (common_) meter_.OnTrained(common_->trained(), now);
}

void Coordinator::Autoscale(absl::Time now) {
  const std::optional<MemberId> straggler = autoscaler_.Update(
      {.workers = members_.workers(),
       .ps = members_.ps(),
       .is_training = common_ && Activity() == "training",
       .progress =
           common_ ? Gauge::Progress{common_->trained(), common_->batches()} : Gauge::Progress(),
       .now = now});
  if (straggler) members_.Find(*straggler)->draining = true;
}

void Coordinator::Deal(absl::Time now) {
  std::vector<Seat> seats;
  int64_t all_threads = 0;
  for (const auto& [id, worker] : members_.workers()) {
    const int threads = worker.report.worker().threads();
    if (worker.staying() && threads > 0) seats.push_back({id, threads});
    all_threads += threads;
  }
  // The first steps are the longest, so they allow for the workers that are about to join too.
  constexpr int64_t kFirstStepsForEachThread = 8;
  const int64_t wanted = seats.empty() ? 0 : int64_t{replicas().workers()} * seats.front().threads;
  if (shown_version_ < kFirstStepsForEachThread * wanted)
    all_threads = std::max(all_threads, wanted);
  auto* training = StageAs<TrainingStage>();
  const int64_t tasks =
      training != nullptr ? training->LimitTasksAtOnce(MostTasksAtOnce(manifest_)) : 1;
  sharing_ = Sharing::For(spec(), shown_version_, static_cast<int>(members_.ps().size()),
                          all_threads, tasks);
  if (autoscaler_.holds_training() && training != nullptr) {
    for (const Seat& seat : seats) stage_->dealer().Release(seat.worker);
    return;
  }
  if (stage_ && !suspended_at_ && (common_ || !placement_)) stage_->dealer().Deal(seats, now);
}

void Coordinator::DismissLeavers(absl::Time now) {
  for (Members* group : {&members_.workers(), &members_.servers()}) {
    for (auto& [id, member] : *group) {
      if (member.dismissed || (member.staying() && !ended())) continue;
      member.dismissed = true;
      Release(id);
    }
  }
  const bool any_staying =
      std::ranges::any_of(members_.ps(), [](const auto& ps) { return ps.second.staying(); });
  if (any_staying || !has_leaving_ps() || !placement_) {
    stranded_at_.reset();
  } else if (!stranded_at_) {
    stranded_at_ = now + placement_->grace();
  }
  // With nowhere to move to, they go once they are saved, or cannot be.
  const bool done_all_we_can = stranded_at_ && now >= *stranded_at_ &&
                               (saved_as_of_ >= *stranded_at_ || (MilestoneIsSaved() && !desk_) ||
                                storage_failures_ > 0 || placement_->has_orphans());
  for (auto& [id, ps] : members_.ps()) {
    const bool needed = placement_ && (placement_->Needs(id) || placement_->has_orphans());
    if (ended() || (!ps.staying() && (!needed || done_all_we_can))) ps.dismissed = true;
  }
}

bool Coordinator::has_leaving_ps() const {
  return std::ranges::any_of(members_.ps(), [](const auto& ps) { return !ps.second.staying(); });
}

void Coordinator::End(pb::JobStatus::Phase phase, std::string reason, std::string message,
                      absl::Time now) {
  if (ended()) return;
  ending_ = failure_.value_or(Ending{phase, std::move(reason), std::move(message)});
  if (phase == pb::JobStatus::Suspended) {  // Batches that were in flight came too late for it.
    shown_ledger_ = manifest_.checkpoint().ledger();
    shown_version_ = manifest_.checkpoint().version();
  }
  stage_.reset();
  save_.reset();
  events_.Add(now, pb::Event::Finished, "the job has %s",
              ending_->phase == pb::JobStatus::Succeeded ? "succeeded"
              : ending_->phase == pb::JobStatus::Failed  ? "failed"
                                                         : "been suspended");
}

}  // namespace shoal
