#include "worker/work_loop.h"

#include <algorithm>
#include <utility>

#include "lib/base/backoff.h"
#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/checkpoint/kept_ids.h"
#include "lib/checkpoint/output.h"
#include "lib/data/sources/indexer.h"
#include "lib/evaluation/score_files.h"
#include "lib/model/calling.h"
#include "lib/model/settings.h"
#include "worker/shared_catalog.h"

namespace shoal {
namespace {

constexpr absl::Duration kRetryPause = absl::Milliseconds(20);
constexpr Backoff kOutageBackoff = {.first = absl::Milliseconds(100), .longest = absl::Seconds(3)};
constexpr absl::Duration kTimeToLeave = absl::Seconds(2);

}  // namespace

absl::Status WorkerState::Configure(const pb::Setup& setup, int default_threads) {
  if (!setup.spec().has_data())
    return Invalid("the job has no spec.data, and so no tasks to train on");
  setup_ = std::make_shared<pb::Setup>(setup);
  const pb::WorkerSpec& spec = setup.spec().worker();
  if (threads_ == 0) threads_ = spec.has_threads() ? spec.threads() : std::max(1, default_threads);
  return absl::OkStatus();
}

void WorkerState::Describe(pb::Report& report, absl::Time now) const {
  report.mutable_worker()->set_threads(threads_);
  queue_.Describe(*report.mutable_worker());
  report.set_leaving(is_leaving() && (!is_busy() || now > leave_by_));
  if (const std::optional<pb::Failure> failure = failure_ ? failure_ : queue_.failure())
    *report.mutable_failure() = *failure;
  report.set_obstacle(obstacle_);
}

absl::Time WorkerState::Leave(absl::Time now) {
  return leave_by_ = std::min(leave_by_, now + kTimeToLeave);
}

WorkLoop::Action WorkLoop::Next(WorkerState& worker, absl::Time now) {
  if (phase_ == Phase::kComputing) {
    began_ = now;  // The time that it took to make the model is not that of a batch.
    return {Action::Kind::kCompute};
  }
  if (phase_ == Phase::kCalling || phase_ == Phase::kRetrying) {
    if (absl::IsUnavailable(call_error_) || absl::IsDeadlineExceeded(call_error_))
      worker.NoteObstacle(Within("cannot reach a ps", std::exchange(call_error_, {})));
    // Checked together with reading the routes, so that an assignment which a roll-back has voided
    // never meets the routes that came after it.
    if (IsWorthwhile(worker, now)) return CallOrWait(worker, now);
    outcomes_ = runner_->TakeOutcomes();
  }
  const bool reports = phase_ != Phase::kIdle && Finish(worker, now);
  Action action = TakeWork(worker, now);
  action.reports = reports;
  return action;
}

WorkLoop::Action WorkLoop::TakeWork(WorkerState& worker, absl::Time now) {
  if (worker.is_leaving() || worker.failure_) return {Action::Kind::kExit};
  if (now < not_before_) return {.kind = Action::Kind::kWait, .until = not_before_};
  group_ = worker.queue_.Take(worker.threads_, runner_ ? runner_->MostBatches() : 1);
  if (group_.empty() && !worker.is_busy()) worker.obstacle_.clear();
  if (group_.empty()) return {Action::Kind::kWait};
  ++worker.busy_;
  phase_ = Phase::kComputing;
  setup_ = worker.setup_;
  lag_ = worker.queue_.lag();
  began_ = now;
  waited_ = absl::ZeroDuration();
  return {Action::Kind::kCompute};
}

WorkLoop::Action WorkLoop::CallOrWait(const WorkerState& worker, absl::Time now) {
  const bool has_failed = std::exchange(phase_, Phase::kCalling) == Phase::kRetrying;
  std::shared_ptr<const pb::Routes> routes = worker.queue_.routes();
  if (!routes) return {.kind = Action::Kind::kWait, .until = worker.leave_by_};
  if (has_failed && routes == routes_)
    return {.kind = Action::Kind::kWait, .until = now + kRetryPause};
  routes_ = std::move(routes);
  return {Action::Kind::kCall};
}

bool WorkLoop::Finish(WorkerState& worker, absl::Time now) {
  phase_ = Phase::kIdle;
  --worker.busy_;
  if (absl::IsUnavailable(error_)) {
    worker.NoteObstacle(std::exchange(error_, {}));
    worker.queue_.PutBack(group_);
    outcomes_.clear();
    not_before_ = now + kOutageBackoff.DelayAfter(++outages_);
    return true;
  }
  outages_ = 0;
  worker.obstacle_.clear();
  if (!error_.ok()) {
    const pb::Failure failure = FailureFrom(error_);
    if (IsOfFiles(std::exchange(error_, {}))) {
      worker.queue_.Fail(group_, failure);
    } else if (!worker.failure_) {
      worker.failure_ = failure;
    }
    outcomes_.clear();
    return true;
  }
  if (assignment().has_ingest())
    outcomes_.front().totals.set_ingesting_seconds(absl::ToDoubleSeconds(now - began_));
  if (assignment().has_train()) {
    outcomes_.front().totals.set_busy_seconds(absl::ToDoubleSeconds(now - began_));
    outcomes_.front().totals.set_waiting_seconds(absl::ToDoubleSeconds(waited_));
  }
  return worker.queue_.Finish(group_, std::exchange(outcomes_, {})) || worker.is_leaving();
}

bool WorkLoop::IsWorthwhile(const WorkerState& worker, absl::Time now) const {
  const bool has_time = has_gradient() ? now < worker.leave_by_ : !worker.is_leaving();
  return has_time && worker.queue_.IsWorthwhile(group_, has_gradient());
}

bool WorkLoop::StillAwaits(const std::string& address, const WorkerState& worker,
                           absl::Time now) const {
  const std::shared_ptr<const pb::Routes> routes = worker.queue_.routes();
  if (routes && std::ranges::count(routes->addresses(), address) == 0) return false;
  // A task's last push may end it before the answer gets here, and the observer is owed that.
  const bool is_owed = options_.observer && routes && has_gradient() && now < worker.leave_by_;
  return is_owed || IsWorthwhile(worker, now);
}

void WorkLoop::Compute(const std::function<bool()>& is_worthwhile) {
  error_ = TryToCompute(is_worthwhile);
  if (!error_.ok() || !outcomes_.empty()) phase_ = Phase::kDone;
}

absl::Status WorkLoop::TryToCompute(const std::function<bool()>& is_worthwhile) {
  if (assignment().has_index()) return Index(is_worthwhile, outcomes_.emplace_back());
  if (assignment().has_ingest()) return Ingest(is_worthwhile, outcomes_.emplace_back());
  if (assignment().has_declare()) return Declare(outcomes_.emplace_back());
  if (assignment().has_list_candidates()) return ListCandidates(outcomes_.emplace_back());
  if (assignment().has_rank_groups()) return RankGroups(outcomes_.emplace_back());
  if (!runner_) return MakeRunner();
  phase_ = Phase::kCalling;
  return runner_->Begin(options_.fetcher, group_, lag_);
}

absl::Status WorkLoop::Index(const std::function<bool()>& is_worthwhile,
                             WorkOutcome& outcome) const {
  FileSystem& files = options_.fetcher.files();
  IdWriter ids(Output(files, spec().output()), absl::StrFormat("ids-%x", assignment().id()));
  absl::StatusOr<pb::FileIndex> index =
      IndexFile(files, assignment().index(), spec(), assignment().id(), is_worthwhile,
                std::bind_front(&IdWriter::AddId, &ids));
  if (absl::IsCancelled(index.status())) return absl::OkStatus();
  SHOAL_RETURN_IF_ERROR(index.status());
  SHOAL_ASSIGN_OR_RETURN(pb::StoredFile kept, ids.Finish());
  if (!kept.name().empty()) *index->mutable_file()->mutable_ids() = std::move(kept);
  *outcome.result.emplace().mutable_index() = *std::move(index);
  return absl::OkStatus();
}

absl::Status WorkLoop::Ingest(const std::function<bool()>& is_worthwhile, WorkOutcome& outcome) {
  if (!ingester_) ingester_.emplace(options_.fetcher.files(), spec());
  absl::StatusOr<pb::Ingested> ingested =
      ingester_->Ingest(assignment().ingest(), assignment().id(), is_worthwhile);
  if (absl::IsCancelled(ingested.status())) return absl::OkStatus();
  SHOAL_ASSIGN_OR_RETURN(*outcome.result.emplace().mutable_ingested(), std::move(ingested));
  return absl::OkStatus();
}

absl::Status WorkLoop::Declare(WorkOutcome& outcome) const {
  const absl::StatusOr<pb::ModelLayout> layout =
      LayoutOf(options_.make_model, SettingsOf(spec(), assignment().declare(), setup_->isa()),
               setup_->stored_layout());
  if (layout.ok()) *outcome.result.emplace().mutable_layout() = *layout;
  return ModelError(layout.status());
}

absl::Status WorkLoop::ListCandidates(WorkOutcome& outcome) const {
  const pb::Assignment::ListCandidates& task = assignment().list_candidates();
  TaskReader reader(spec(), task.statistics());
  reader.NameCandidates();
  SHOAL_ASSIGN_OR_RETURN(const TaskRecords records, reader.Read(options_.fetcher, task.data()));
  Catalog catalog(SettingsOf(spec(), task.statistics()));
  catalog.Add(records.good, records.tag_names);
  *outcome.result.emplace().mutable_candidates() = catalog.Part(0, catalog.size());
  return absl::OkStatus();
}

absl::Status WorkLoop::RankGroups(WorkOutcome& outcome) const {
  FileSystem& files = options_.fetcher.files();
  const Objective objective = ObjectiveOf(spec(), setup_->blueprint().statistics());
  GroupScores scores(spec(), objective);
  const absl::Status read = ReadScores(files, Output(files, spec().output()).ScoresFolder(),
                                       assignment().rank_groups(), scores);
  if (!absl::IsDataLoss(read)) SHOAL_RETURN_IF_ERROR(read);
  EvaluationSums sums(spec(), objective);
  scores.AddTo(sums);
  pb::EvaluationResult& result = *outcome.result.emplace().mutable_evaluation();
  sums.WriteTo(result);
  result.set_lacks_scores(!read.ok());
  return absl::OkStatus();
}

absl::Status WorkLoop::MakeRunner() {
  SHOAL_ASSIGN_OR_RETURN(auto catalog, SharedCatalog(options_.fetcher.files(), *setup_));
  const pb::Blueprint& blueprint = setup_->blueprint();
  absl::StatusOr<std::unique_ptr<Model>> model =
      MakeModelFor(blueprint.layout(), options_.make_model,
                   SettingsOf(spec(), blueprint.statistics(), setup_->isa()));
  SHOAL_RETURN_IF_ERROR(ModelError(model.status()));
  runner_.emplace(options_.job_id, setup_, options_.kernels, *std::move(model), std::move(catalog));
  if (options_.observer) runner_->NeverPullAhead();
  return absl::OkStatus();
}

void WorkLoop::OnCalled(const absl::Status& called, absl::Duration took) {
  waited_ += took;
  phase_ = Phase::kRetrying;
  if (called.ok()) error_ = TakeReplies();
  if (!error_.ok()) phase_ = Phase::kDone;
  // A pull of a version that is still to come may rightly wait for long.
  const bool may_wait = called.ok() || (!has_gradient() && group_.front().version());
  call_error_ = absl::IsDeadlineExceeded(called) && may_wait ? absl::OkStatus() : called;
  if (absl::IsDeadlineExceeded(call_error_)) LogWarning("ps %s; trying again", called.message());
}

absl::Status WorkLoop::TakeReplies() {
  SHOAL_ASSIGN_OR_RETURN(const BatchRunner::Step step, runner_->OnReplies());
  if (step == BatchRunner::Step::kGoOn) phase_ = Phase::kCalling;
  if (step != BatchRunner::Step::kDone) return absl::OkStatus();
  phase_ = Phase::kDone;
  outcomes_ = runner_->TakeOutcomes();
  for (size_t i = 0; options_.observer && i < group_.size(); ++i) {
    if (outcomes_[i].totals.records() > 0)
      SHOAL_RETURN_IF_ERROR(ModelError(options_.observer(group_[i].assignment(), outcomes_[i])));
  }
  return absl::OkStatus();
}

}  // namespace shoal
