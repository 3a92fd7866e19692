#include "master/workload/epochs/epochs.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/milestones.h"
#include "lib/checkpoint/verdict.h"
#include "lib/model/weighing.h"
#include "lib/spec/job_status.h"
#include "lib/spec/metric_names.h"
#include "lib/spec/spec.h"
#include "master/workload/epochs/training.h"

namespace shoal {
namespace {

// Says why the evaluation has no metrics to go by, if it has none.
std::optional<std::string> FlawOf(const EvaluationSums& sums, const pb::Evaluation& evaluation,
                                  const pb::JobSpec& spec) {
  if (const absl::Status checked = sums.CheckSegments(); !checked.ok()) return MessageOf(checked);
  const pb::DataSpec& data = spec.data();
  const char* field = data.has_eval_fraction() ? "spec.data.evalFraction"
                      : data.has_holdout()     ? "spec.data.holdout"
                                               : "spec.data.eval";
  const std::string records = Counted(sums.records(), "record");
  if (!sums.has_weight() && sums.records() > 0) {
    return absl::StrFormat("%s: all weights of the %s to evaluate on are 0; check the column %s",
                           field, records, Quoted(data.weight_column()));
  }
  if (spec.model().task() == pb::ModelSpec::binary && spec.model().heads().empty() &&
      !evaluation.metrics().has_auc()) {
    return absl::StrFormat("%s: the %s held out are all of one class%s; %s", field, records,
                           data.has_weight_column() ? ", but for any of weight 0" : "",
                           data.has_eval_fraction() ? "raise it"
                           : data.has_holdout()     ? "hold out more"
                                                    : "check their weights");
  }
  const auto undefined = [&](const auto& watch) -> std::optional<std::string> {
    if (!watch.has_metric() || MeritOf(evaluation, watch.head(), watch.metric()))
      return std::nullopt;
    return absl::StrFormat(
        "%s: the %s to evaluate on have no %s, which spec.training goes by; they need labels of "
        "both "
        "classes, and for a metric by group within one group",
        field, records, watch.metric());
  };
  const auto flaw = undefined(spec.training().early_stopping());
  return flaw ? flaw : undefined(spec.training().reduce_on_plateau());
}

}  // namespace

std::optional<Placement::Policy> Epochs::Advance(absl::Time now) {
  if (job_.committed.has_index() && IsFinished(job_.committed)) {
    Conclude(now);
    return std::nullopt;
  }
  if (!preparation_.is_done()) {
    preparation_.Advance();
    return std::nullopt;
  }
  OpenStage();
  return Placement::Policy{.is_sync = IsSync(job_.spec()),
                           .highest_version = NextMilestone(job_.committed)};
}

void Epochs::OpenStage() {
  if (evaluation_ && !evaluation_->is_lost()) return evaluation_->Advance();
  if (IsMilestoneSaved()) {
    training_.reset();
    evaluation_ = std::make_unique<Evaluation>(plan(), job_.committed, job_.serials);
  } else if (!training_) {
    training_ = MakeTrainingStage(plan(), job_.committed, job_.serials);
  }
}

Stage* Epochs::stage() const {
  if (training_) return training_.get();
  if (evaluation_) return &evaluation_->stage();
  return preparation_.stage();
}

bool Epochs::IsMilestoneReached() const {
  return job_.progress.is_confirmed && job_.progress.version >= NextMilestone(job_.committed);
}

bool Epochs::IsMilestoneSaved() const {
  return job_.committed.checkpoint().version() >= NextMilestone(job_.committed);
}

void Epochs::Persist(absl::Time now) {
  if (!preparation_.is_done()) return preparation_.Persist(now);
  // Until the evaluation is committed the ps hold its model, and can save a lost checkpoint again.
  if (evaluation_ && evaluation_->finished() && !job_.is_checkpoint_lost) CommitEvaluation(now);
}

void Epochs::CommitEvaluation(absl::Time now) {
  pb::Evaluation evaluation = evaluation_->Report();
  if (const auto flaw = FlawOf(evaluation_->sums(), evaluation, job_.spec()))
    return job_.Fail("BadData", *flaw, now);
  Commit& commit = committer_.Begin([this](absl::Time then) {
    evaluation_.reset();
    LogEvaluation(then);
  });
  pb::CommitRecord& next = commit.record;
  evaluation.set_epoch(next.epochs_done() + 1);
  evaluation.set_model_version(next.checkpoint().version());
  // Unweighted metrics are no ground for a verdict on a model that was trained with weights.
  if (!WeighsMetrics(next.blueprint()) && job_.spec().data().has_weight_column())
    evaluation.clear_constant_loss();
  *next.add_evaluations() = std::move(evaluation);
  PassMilestone(next);
}

void Epochs::LogEvaluation(absl::Time now) {
  const pb::Evaluation& stored = *job_.committed.evaluations().rbegin();
  job_.events.Add(
      now, pb::Event::Evaluated, "epoch %d%s: %s, on %s%s", stored.epoch(),
      stored.epoch() > job_.committed.epochs_done()
          ? absl::StrFormat(", version %d", stored.model_version())
          : "",
      Describe(stored), Counted(stored.records(), "record"),
      job_.committed.plateau().cuts() > 0
          ? absl::StrFormat("; training goes on at %.3g of the learning rate", stored.rate_share())
          : "");
}

void Epochs::Conclude(absl::Time now) {
  if (const std::optional<std::string> why = WhyWorseThanConstant(job_.committed))
    return job_.Fail(kWorseThanConstant, *why, now);
  Ending ending{pb::JobStatus::Succeeded};
  if (HasStoppedEarly(job_.committed)) {
    const pb::EarlyStoppingSpec& stopping = job_.spec().training().early_stopping();
    ending.message = absl::StrFormat(
        "stopped early, since %s did not improve in %s; the model is that of version %d",
        stopping.has_head() ? stopping.head() + "'s " + stopping.metric() : stopping.metric(),
        Counted(stopping.patience(), "evaluation"), job_.committed.best().version());
  }
  if (const int64_t from = job_.committed.best_from_version(); from > 0) {
    absl::StrAppend(&ending.message, ending.message.empty() ? "" : ". ",
                    "The best model before version ", from, " vanished from the output");
  }
  job_.End(std::move(ending), now);
}

Workload::SaveNeeds Epochs::save_needs() const {
  return {.is_urgent = IsMilestoneReached() && !IsMilestoneSaved()};
}

void Epochs::OnSaveBegun(SaveAttempt& save) { save.MakeFinalAt(LastMilestone(job_.committed)); }

// With nothing to evaluate, a checkpoint passes the milestone itself. Only the snapshots' own
// version can say so, since the partitions may have gone on since they pinned.
void Epochs::OnSaveCollected(pb::CommitRecord& next) {
  save_passes_milestone_ =
      plan().evaluation_tasks() == 0 && next.checkpoint().version() >= NextMilestone(next);
  if (save_passes_milestone_) PassMilestone(next);
}

void Epochs::OnSaveCommitted() {
  if (save_passes_milestone_) training_.reset();
}

// An evaluation goes on, since the model that it scores is the checkpoint itself.
void Epochs::OnPartitionsRecovered(bool /*rolled_back*/) {
  training_.reset();
  OpenStage();
}

void Epochs::OnFallBack() {
  training_.reset();
  evaluation_.reset();
}

const char* Epochs::Activity() const {
  if (!job_.placement) {
    const bool is_indexed = preparation_.plan() != nullptr;
    return is_indexed && job_.committed.rereads_source() ? "restoring" : "indexing";
  }
  if (IsMilestoneSaved()) return "evaluating";
  if (IsMilestoneReached()) return "saving";
  return job_.autoscaler.holds_training() ? "resizing" : "training";
}

void Epochs::DescribeProgress(pb::JobStatus& status) const {
  const pb::CommitRecord& commit_record = job_.committed;
  const pb::TrainingSpec& training = job_.spec().training();
  const bool has_stopped = IsFinished(commit_record) && !commit_record.evaluations().empty();
  status.set_epoch(has_stopped ? commit_record.evaluations().rbegin()->epoch()
                               : std::min(commit_record.epochs_done() + 1, training.epochs()));
  status.set_model_version(job_.progress.version);
  if (preparation_.plan() == nullptr) return;

  const EpochShape& shape = plan().shape();
  const Ledger& ledger = job_.progress.ledger;
  pb::JobStatus::Records& records = *status.mutable_records();
  records.set_total(
      plan().RecordsUpTo(std::min(shape.VersionAfter(training.epochs()),
                                  training.has_max_steps() ? training.max_steps() : INT64_MAX)));
  records.set_trained(ledger.trained());
  records.set_skipped(ledger.skipped());
  records.set_per_second(job_.ended() ? job_.stats.OverallRate() : job_.stats.RecentRate());
  status.mutable_gradients()->set_accepted(ledger.batches());
  status.mutable_tasks()->set_total(training.epochs() * shape.tasks());
  status.mutable_tasks()->set_done(ledger.finished_splits());
}

}  // namespace shoal
