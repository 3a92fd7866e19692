#include "master/coordinator.h"

#include <algorithm>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/job_status.h"
#include "master/status.h"

namespace shoal {

Coordinator::Coordinator(StartingState start, absl::Time now)
    : job_(start, now),
      claims_until_(start.may_have_ps ? now + kTimeToReconnect : now),
      committer_(job_),
      workload_(MakeWorkload(job_, committer_, std::move(start), now)),
      checkpointer_(job_, committer_, *workload_, now),
      orders_(job_, *workload_),
      history_(job_.committed.history()),
      stalls_(job_, *workload_, now) {}

void Coordinator::OnReport(pb::Report report, absl::Time now) {
  const MemberId id = report.identity().instance();
  if (id == 0 || report.role_case() == pb::Report::ROLE_NOT_SET) return;
  if (report.job_id() != 0 && report.job_id() != job_.committed.job_id()) {
    effects_.orders.emplace_back(id, orders_.Blank());  // It sees another job's id, and exits.
    return;
  }
  if (report.incarnation() > job_.committed.incarnation()) is_superseded_ = true;

  if (const Member* known = job_.members.Find(id)) {
    if (report.sequence() <= known->report.sequence()) return;
    job_.stats.OnTotals(known->report.worker().totals(), report.worker().totals());
  } else if (!ended()) {
    silent_.erase(report.identity().name());
    job_.events.Add(now, pb::Event::Joined, "%s joined", report.identity().name());
  }
  const Member& member = job_.members.Hear(std::move(report), now);
  if (member.report.protocol() != pb::PROTOCOL_CURRENT) {
    return job_.Fail("MixedReleases",
                     absl::StrFormat("%s is of another release of Shoal than the master; give all "
                                     "of the job's processes one release, and run it again",
                                     member.name()),
                     now);
  }
  if (member.report.has_failure() && !job_.pending_failure) OnFailure(member, now);
  if (stage() == nullptr || member.is_ps()) return;
  stage()->OnReport(member, now);
  if (!stage()->trains() && !member.report.worker().results().empty()) stalls_.OnTaskDone(now);
}

// What was trained before the failure is saved first, unless the model has diverged. The ps may not
// have reported their newest batches, so only the save can tell whether anything was.
void Coordinator::OnFailure(const Member& member, absl::Time now) {
  const pb::Failure& failure = member.report.failure();
  const auto has_failed = [&](const HeldTask& task) {
    return task.assignment.id() == failure.assignment();
  };
  if (failure.has_assignment() && std::ranges::none_of(HeldBy(member.id()), has_failed)) return;
  if (failure.reason() == kDiverged || stage() == nullptr || !stage()->trains())
    return job_.Fail(failure.reason(), failure.message(), now);
  job_.pending_failure = {pb::JobStatus::Failed, failure.reason(), failure.message()};
  if (!job_.stopping_since) job_.stopping_since = now;
}

void Coordinator::OnQuestion(pb::Question question) {
  const pb::CallId id = question.id();
  const absl::Status taken = workload_->OnQuestion(std::move(question));
  if (taken.ok()) return;
  pb::Answer& answer = effects_.answers.emplace_back(id.client(), pb::Answer()).second;
  answer.set_number(id.number());
  answer.set_code(static_cast<int>(taken.code()));
  answer.set_message(MessageOf(taken));
}

void Coordinator::OnDisconnect(MemberId id, absl::Time now) {
  if (const Member* member = job_.members.Find(id)) Remove(*member, "its connection dropped", now);
}

void Coordinator::Remove(const Member& member, const char* how, absl::Time now) {
  crashes_.OnGone(member.name(), HeldBy(member.id()));
  const int requeued = Release(member.id());
  if (member.dismissed) {
    if (!ended()) job_.events.Add(now, pb::Event::Left, "%s left", member.name());
  } else if (member.is_ps()) {
    const int partitions = job_.placement ? job_.placement->PartitionsOf(member.id()) : 0;
    job_.events.Add(now, pb::Event::Lost, "%s was lost with %s: %s", member.name(),
                    Counted(partitions, "partition"), how);
    if (job_.placement && job_.placement->HasOnlyCopyOfAny(member.id(), job_.members.ps())) {
      checkpointer_.OnLoss(now);
      stalls_.OnPsLost();
    }
  } else if (workload_->TakesTasks(member)) {
    job_.events.Add(now, pb::Event::Lost, "%s was lost, and %s requeued: %s", member.name(),
                    Counted(requeued, "task"), how);
  } else {
    job_.events.Add(now, pb::Event::Lost, "%s was lost: %s", member.name(), how);
  }
  workload_->OnMemberGone(member, now);
  job_.members.Remove(member.id());
}

int Coordinator::Release(MemberId worker) {
  const int requeued = stage() != nullptr ? stage()->scheduler().Release(worker) : 0;
  job_.stats.OnRequeued(requeued);
  return requeued;
}

void Coordinator::OnSupervision(const pb::Supervision& supervision, absl::Time now) {
  const pb::Scale before = job_.replicas();
  job_.autoscaler.OnSupervision(supervision, now);
  const pb::Scale& after = job_.replicas();
  if ((after.workers() != before.workers() && !supervision.has_worker_autoscale()) ||
      (after.ps() != before.ps() && !supervision.has_ps_autoscale())) {
    job_.events.Add(now, pb::Event::Scaled, "scaling to %s and %d ps",
                    Counted(after.workers(), "worker"), after.ps());
  }
  if (after.copies() != before.copies()) {
    job_.events.Add(now, pb::Event::Scaled, "scaling to %s of each partition",
                    after.copies() == 1 ? "one copy" : "two copies");
  }
  for (auto& [id, ps] : job_.members.ps())
    ps.draining = ps.draining || std::ranges::count(supervision.drain(), ps.name()) > 0;
  for (const pb::Supervision::Crash& crash : supervision.crashes()) {
    if (const std::optional<std::string> blame = crashes_.OnCrash(crash))
      job_.Fail("TaskKillsWorkers", *blame, now);
  }
  if (supervision.suspend() && !job_.stopping_since) job_.stopping_since = now;
  job_.supervision = supervision;
  if (supervision.has_ending()) job_.End(Ending::From(supervision.ending()), now);
  if (ended()) return;

  // Edits are stored with the next commit. Until then the reconciler tells any new master too.
  pb::JobSpec& edited = *job_.committed.mutable_job()->mutable_spec();
  if (supervision.epochs() > edited.training().epochs())
    edited.mutable_training()->set_epochs(supervision.epochs());
  if (supervision.has_checkpoint()) *edited.mutable_checkpoint() = supervision.checkpoint();
  workload_->OnSupervision(supervision);
}

void Coordinator::OnCommitted(absl::StatusOr<pb::CommitRecord> committed, absl::Time now) {
  if (absl::IsAborted(committed.status())) {
    is_superseded_ = true;
  } else {
    committer_.OnCommitted(std::move(committed), now);
  }
}

// If another job has taken the output, this one must fail. Were its master only to exit, the
// replacement would take the output back, and so on for ever.
void Coordinator::OnOutputRead(const absl::StatusOr<Output::Contents>& contents) {
  if (!contents.ok() || contents->commit_records.empty() ||
      contents->commit_records.front().run_id() == job_.committed.run_id()) {
    fenced_ = true;
    return;
  }
  const std::string message = absl::StrFormat(
      "another job, named %s, has taken over %s; give each job an output of its own",
      contents->commit_records.front().job().metadata().name(), spec().output());
  job_.ending = {pb::JobStatus::Failed, "OutputInUse", Printable(message)};
}

Coordinator::Effects Coordinator::Advance(absl::Time now) {
  if (is_superseded_) return {.reads_output = !std::exchange(has_asked_for_output_, true)};
  ExpireLeases(now);
  if (!ended()) {
    if (const std::optional<Placement::Policy> policy = workload_->Advance(now))
      Place(*policy, now);
  }
  if (!ended()) {
    TrackProgress(now);
    Persist(now);
    TakeCommit();
  }
  if (!ended()) Autoscale(now);
  DismissLeavers(now);
  if (!ended()) {
    Schedule(now);
    std::ranges::move(workload_->TakeAnswers(), std::back_inserter(effects_.answers));
    effects_.poll = workload_->TakePoll(now);
  }
  if (!ended()) stalls_.Update(now);
  WriteOrders(now);
  effects_.events = job_.events.TakeNew();
  effects_.writes_status = IsStatusDue(now);
  return std::exchange(effects_, {});
}

// The status has every evaluation, so the more there are, the longer checkpoints share one write.
bool Coordinator::IsStatusDue(absl::Time now) {
  for (const pb::Event& event : effects_.events) {
    const bool is_last = event.type() == pb::Event::Finished;
    if (is_last) next_status_at_ = now;
    is_status_outdated_ =
        is_status_outdated_ || is_last || event.type() == pb::Event::MasterStarted ||
        event.type() == pb::Event::Checkpointed || event.type() == pb::Event::Published;
  }
  if (!is_status_outdated_ || now < next_status_at_) return false;
  is_status_outdated_ = false;
  if (job_.committed.has_checkpoint())
    next_status_at_ = now + absl::Milliseconds(500 + 10 * job_.evaluations.size());
  return true;
}

void Coordinator::ExpireLeases(absl::Time now) {
  for (const MemberId id : job_.members.Expired(now)) {
    const Member& member = *job_.members.Find(id);
    silent_[member.name()] = member.report.identity();
    Remove(member, "its lease ran out", now);
    effects_.expired.push_back(id);
  }
}

void Coordinator::Place(const Placement::Policy& policy, absl::Time now) {
  if (!job_.placement) {
    job_.placement.emplace(job_.committed, job_.serials, job_.events, claims_until_);
    job_.setup.set_revision(job_.serials.Next());
    job_.setup.clear_stored_layout();
    *job_.setup.mutable_blueprint() = job_.committed.blueprint();
    if (job_.committed.has_catalog()) *job_.setup.mutable_catalog() = job_.committed.catalog();
  }
  int pressed = 0;
  for (const auto& [id, ps] : job_.members.ps())
    pressed += ps.report.leaving() ? job_.placement->PartitionsOf(id) : 0;
  job_.hand_over.Update(pressed, CountStaying(job_.members.ps()) > 0 && !job_.stopping_since, now);
  const bool saves_first = job_.hand_over.WantsCheckpoint(now) && committer_.CanBegin(now);
  const Placement::Outcome outcome =
      job_.placement->Update({.policy = policy,
                              .ps = job_.members.ps(),
                              .commit_record = job_.committed,
                              .desired_ps = job_.replicas().ps(),
                              .may_restore = !committer_.is_writing(),
                              .may_copy = !job_.stopping_since && !saves_first,
                              .now = now,
                              .needs_every_ps = job_.autoscaler.NeedsEveryPs(job_.members.ps()),
                              .is_saving = job_.save.has_value(),
                              .copies = job_.replicas().copies()});
  if (outcome.failure) return job_.Fail("StorageError", *outcome.failure, now);
  if (outcome.damage && committer_.CanBegin(now)) checkpointer_.FallBack(*outcome.damage, now);
  if (outcome.journal) workload_->OnJournalInherited(*outcome.journal, now);
  if (outcome.voids_assignments) {
    job_.progress.is_confirmed = false;
    workload_->OnPartitionsRecovered(outcome.rolled_back);
  }
}

void Coordinator::TrackProgress(absl::Time now) {
  if (!job_.placement) return;
  Placement& placement = *job_.placement;
  Progress& progress = job_.progress;
  if (placement.settled()) {
    // In sync mode all snapshots must be of one version.
    if (!job_.IsPinning()) placement.CommitStepIfStaged();
    Ledger ledger = placement.CommonLedger(job_.members.ps());
    const int64_t lost = progress.is_confirmed ? 0 : progress.ledger.batches() - ledger.batches();
    if (lost > 0)
      job_.events.Add(now, pb::Event::Replaying, "replaying %s", Counted(lost, "batch"));
    progress = {std::move(ledger), placement.LowestVersion(), /*is_confirmed=*/true};
    if (stage() != nullptr) stage()->OnProgress(progress.ledger, placement.committed_version());
  }
  if (progress.is_confirmed) job_.stats.OnTrained(progress.ledger.trained(), now);
  if (history_.IsDue(now)) history_.Add(Status(/*most_evaluations=*/0), now);
}

void Coordinator::Persist(absl::Time now) {
  if (job_.save && job_.save->IsObsolete()) job_.save.reset();
  if (job_.save && job_.hand_over.Interrupts(job_.save->began(), now)) {
    job_.save.reset();
    job_.hand_over.WantNoCheckpoint();  // The next must write all rows, which would take too long.
  }
  if (!committer_.CanBegin(now)) return;
  workload_->Persist(now);
  if (ended() || committer_.is_writing()) return;
  if (MayStop(now)) return job_.End({pb::JobStatus::Suspended, "", kHowToResume}, now);
  checkpointer_.Advance(now);
}

bool Coordinator::MayStop(absl::Time now) const {
  if (!job_.stopping_since) return false;
  if (checkpointer_.HasSaved(*job_.stopping_since)) return true;
  // Without a ps there is nothing to save. A failed job only waits for those that are reconnecting.
  return job_.pending_failure && job_.members.ps().empty() &&
         now >= *job_.stopping_since + job_.placement->grace();
}

// Every commit also stores the figures that the next master should go on from.
void Coordinator::TakeCommit() {
  effects_.commit = committer_.TakeCommit();
  if (!effects_.commit) return;
  job_.evaluations.Relieve(*effects_.commit, job_.serials);
  pb::CommitRecord& next = effects_.commit->record;
  *next.mutable_counters() = job_.stats.counters();
  *next.mutable_events() = job_.events.ToStore();
  *next.mutable_history() = history_.points();
  if (job_.supervision.has_ps_autoscale())
    next.mutable_autoscaled()->set_ps(job_.autoscaler.ps_to_keep());
}

void Coordinator::Autoscale(absl::Time now) {
  if (!job_.autoscaler.is_on()) return;
  const Progress& progress = job_.progress;
  const std::optional<MemberId> straggler = job_.autoscaler.Update(
      {.workers = job_.members.workers(),
       .ps = job_.members.ps(),
       .is_training = progress.is_confirmed && ActivityOf(job_, *workload_) == "training",
       .progress = {progress.ledger.trained(), progress.ledger.batches()},
       .now = now,
       .is_behind = workload_->IsBehind(),
       .are_copies_at_rest = job_.placement && job_.placement->IsAtRest(job_.members.ps())});
  if (straggler) job_.members.Find(*straggler)->draining = true;
}

void Coordinator::DismissLeavers(absl::Time now) {
  for (Members* group : {&job_.members.workers(), &job_.members.servers()}) {
    for (auto& [id, member] : *group) {
      if (member.dismissed || (member.staying() && !ended())) continue;
      member.dismissed = true;
      Release(id);
    }
  }
  const std::optional<Placement>& placement = job_.placement;
  std::optional<absl::Time>& leave_at = job_.last_ps_leave_at;
  if (!placement || !has_leaving_ps() || CountStaying(job_.members.ps()) > 0) {
    leave_at.reset();
  } else if (!leave_at) {
    leave_at = now + placement->grace();
  }
  // With no ps to hand over to, the last ones go once they are saved, or cannot be.
  const bool may_all_go =
      leave_at && now >= *leave_at &&
      (checkpointer_.HasSaved(*leave_at) || committer_.is_blocked() || placement->has_orphans());
  for (auto& [id, ps] : job_.members.ps()) {
    const bool is_needed = placement && (placement->Needs(id) || placement->has_orphans());
    if (ended() || (!ps.staying() && (!is_needed || may_all_go))) ps.dismissed = true;
  }
}

void Coordinator::Schedule(absl::Time now) {
  std::vector<AvailableWorker> available;
  Concurrency::Load load{.version = job_.progress.version,
                         .ps = static_cast<int>(job_.members.ps().size())};
  for (const auto& [id, worker] : job_.members.workers()) {
    const int threads = worker.report.worker().threads();
    if (worker.staying() && threads > 0) available.push_back({id, threads});
    load.threads += threads;
  }
  if (!available.empty())
    load.planned_threads = int64_t{job_.replicas().workers()} * available.front().threads;
  if (stage() != nullptr) load.tasks = stage()->concurrent_tasks();
  orders_.set_concurrency(Concurrency::For(spec(), load));

  if (stage() == nullptr) return;
  Scheduler& scheduler = stage()->scheduler();
  if (stage()->trains() && job_.autoscaler.holds_training()) {
    for (const AvailableWorker& worker : available) scheduler.Release(worker.id);
  } else if (!job_.stopping_since && (job_.progress.is_confirmed || !job_.placement)) {
    scheduler.Schedule(available, now);
  }
}

void Coordinator::WriteOrders(absl::Time now) {
  for (Members* group : job_.members.groups()) {
    for (auto& [id, member] : *group) {
      if (std::optional<pb::Orders> orders = orders_.WriteIfDue(member, HeldBy(id), now))
        effects_.orders.emplace_back(id, *std::move(orders));
    }
  }
}

std::span<const HeldTask> Coordinator::HeldBy(MemberId worker) const {
  if (stage() == nullptr || job_.stopping_since) return {};
  return stage()->scheduler().HeldBy(worker);
}

pb::JobStatus Coordinator::Status(int most_evaluations) const {
  std::string message = committer_.warning();
  if (message.empty()) message = stalls_.cause();
  if (message.empty()) message = workload_->Notice();
  return StatusOf(job_, *workload_, message, most_evaluations);
}

pb::PartitionMap Coordinator::Partitions() const { return PartitionMapOf(job_); }

void Coordinator::ListSilent(pb::SupervisionReply& reply) const {
  for (const auto& [name, identity] : silent_) {
    pb::SupervisionReply::Silent& silent = *reply.add_silent();
    silent.set_id(name);
    silent.set_pid(identity.pid());
    silent.set_uid(identity.uid());
  }
}

absl::Status Coordinator::CheckScale(const pb::Scale& scale) const {
  const bool sets_workers = scale.has_workers() && job_.supervision.has_worker_autoscale();
  if (sets_workers || (scale.has_ps() && job_.supervision.has_ps_autoscale())) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "the autoscaler sets that count; change the bounds in spec.%s.autoscale",
                 sets_workers ? "worker" : "ps");
  }
  if (const int partitions = spec().ps().partitions(); scale.ps() > partitions) {
    return Invalid("ps: must be at most %d, the number of the model's partitions, but is %d",
                   partitions, scale.ps());
  }
  pb::Scale after = job_.replicas();
  after.MergeFrom(scale);
  if (const pb::Supervision& known = job_.supervision;
      known.has_most_replicas() && after.workers() + after.ps() > known.most_replicas()) {
    return Invalid("the job's machine has room for %d workers and ps together, and these are %d",
                   known.most_replicas(), after.workers() + after.ps());
  }
  return absl::OkStatus();
}

}  // namespace shoal
