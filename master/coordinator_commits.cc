// The Coordinator's durable state: what is committed, and when.
#include "lib/core/job_status.h"
#include "lib/core/status.h"
#include "lib/core/text.h"
#include "lib/model/network.h"
#include "master/coordinator.h"

namespace shoal {
namespace {

constexpr int kMostStorageFailures = 3;
constexpr absl::Duration kPauseAfterFailure = absl::Seconds(1);

}  // namespace

void Coordinator::Persist(absl::Time now) {
  if (save_ && save_->IsObsolete()) save_.reset();
  if (writing_ || now < retry_at_) return;
  if (auto* indexing = StageAs<IndexingStage>(); indexing != nullptr && indexing->finished()) {
    pb::DataIndex index = indexing->TakeIndex();
    stage_.reset();
    for (const pb::FileIndex& file : index.files()) {
      for (const std::string& warning : file.warnings())
        events_.Add(now, pb::Event::Warning, "%s", warning);
    }
    AdoptPlan(std::move(index), now);
    if (ended()) return;
  }
  const auto* evaluation = StageAs<EvaluationStage>();
  if (plan_ && !manifest_.has_index()) {
    CommitIndex();
  } else if (evaluation != nullptr && evaluation->finished()) {
    CommitEvaluation(evaluation->tally(), now);
  } else if (suspended_at_ && (!StageAs<TrainingStage>() || saved_as_of_ >= *suspended_at_)) {
    End(pb::JobStatus::Suspended, "", kHowToResume, now);
  } else if (StageAs<TrainingStage>()) {
    Checkpoint(now);
  }
}

void Coordinator::CommitIndex() {
  Commit& commit = BeginCommit(Writing::kIndex);
  commit.index = &plan_->index();
  commit.index_serial = serials_.Next();
  commit.manifest.clear_files();
  for (const pb::FileIndex& file : plan_->index().files())
    *commit.manifest.add_files() = file.file();
  if (manifest_.has_checkpoint()) return;  // The weights were made for the one that it has.
  pb::Blueprint& blueprint = *commit.manifest.mutable_blueprint();
  *blueprint.mutable_statistics() = plan_->Statistics();
  *blueprint.mutable_layout() = NetworkLayout(spec(), blueprint.statistics());
  *blueprint.mutable_shape() = plan_->shape().ToProto();
}

void Coordinator::CommitEvaluation(const Tally& tally, absl::Time now) {
  const pb::Metrics metrics = tally.Metrics();
  if (spec().model().task() == pb::ModelSpec::binary && !metrics.has_auc()) {
    return Fail(
        "BadData",
        absl::StrFormat("spec.data.evalFraction: the %s held out are all of one class; raise it",
                        Counted(tally.records(), "record")),
        now);
  }
  pb::Manifest& next = BeginCommit(Writing::kEvaluation).manifest;
  next.set_epochs_done(next.epochs_done() + 1);
  pb::Evaluation& evaluation = *next.add_evaluations();
  evaluation.set_epoch(next.epochs_done());
  evaluation.set_model_version(next.checkpoint().version());
  evaluation.set_records(tally.records());
  *evaluation.mutable_metrics() = metrics;
}

void Coordinator::Checkpoint(absl::Time now) {
  if (!save_) {
    const bool is_due =
        now >= next_checkpoint_ && shown_version_ != manifest_.checkpoint().version();
    if (placement_->settled() && (is_due || CheckpointIsNeeded(now))) {
      save_.emplace(serials_.Next(), manifest_, *placement_, now);
    }
    return;
  }
  std::optional<absl::StatusOr<pb::Checkpoint>> collected = save_->Collect(members_.ps(), now);
  if (!collected) return;
  saving_as_of_ = save_->began();
  save_.reset();
  if (!collected->ok()) return OnStorageFailure(collected->status(), Writing::kCheckpoint, now);
  pb::Manifest& next = BeginCommit(Writing::kCheckpoint).manifest;
  *next.mutable_checkpoint() = **std::move(collected);
  // An epoch is over only when the snapshots' own ledgers say so.
  if (plan_->evaluation_tasks() == 0) next.set_epochs_done(next.checkpoint().ledger().epoch());
}

bool Coordinator::CheckpointIsNeeded(absl::Time now) const {
  return EpochIsTrained() || suspended_at_ ||
         (stranded_at_ && now >= *stranded_at_ && saved_as_of_ < *stranded_at_);
}

Commit& Coordinator::BeginCommit(Writing what) {
  writing_ = what;
  Commit& commit = effects_.commit.emplace(Commit{.manifest = manifest_});
  commit.manifest.set_number(manifest_.number() + 1);
  *commit.manifest.mutable_counters() = meter_.counters();
  *commit.manifest.mutable_events() = events_.All();
  return commit;
}

void Coordinator::OnCommitted(absl::StatusOr<pb::Manifest> committed, absl::Time now) {
  SHOAL_CHECK(writing_.has_value());
  const Writing what = *std::exchange(writing_, std::nullopt);
  if (absl::IsAborted(committed.status())) {
    fenced_ = true;
    return;
  }
  if (!committed.ok()) return OnStorageFailure(committed.status(), what, now);
  storage_failures_ = 0;
  storage_warning_.clear();
  if (committed->epochs_done() != manifest_.epochs_done() || what == Writing::kFallBack)
    stage_.reset();
  committed->mutable_job()->Swap(manifest_.mutable_job());  // It may have been edited since.
  manifest_ = *std::move(committed);

  const pb::Checkpoint& checkpoint = manifest_.checkpoint();
  switch (what) {
    case Writing::kIndex:
      events_.Add(now, pb::Event::Indexed, "indexed %s: %s to train on",
                  Counted(manifest_.files_size(), "file"),
                  Counted(plan_->train_records(), "record"));
      break;
    case Writing::kCheckpoint:
      saved_as_of_ = saving_as_of_;
      next_checkpoint_ = now + absl::Seconds(spec().checkpoint().every_seconds());
      // The snapshots may be ahead of the ps' last reports.
      if (checkpoint.version() >= shown_version_) {
        shown_version_ = checkpoint.version();
        shown_ledger_ = checkpoint.ledger();
      }
      events_.Add(now, pb::Event::Checkpointed, "saved checkpoint %d, at version %d",
                  checkpoint.number(), checkpoint.version());
      break;
    case Writing::kEvaluation: {
      const pb::Evaluation& evaluation = *manifest_.evaluations().rbegin();
      events_.Add(now, pb::Event::Evaluated, "epoch %d: %s, on %s", evaluation.epoch(),
                  Describe(evaluation.metrics()), Counted(evaluation.records(), "record"));
      break;
    }
    case Writing::kFallBack:
      events_.Add(now, pb::Event::Warning, "falling back to checkpoint %d, at version %d",
                  checkpoint.number(), checkpoint.version());
      common_.reset();
      if (placement_) placement_->DiscardAll();
      break;
  }
}

void Coordinator::OnStorageFailure(const absl::Status& error, Writing what, absl::Time now) {
  if (absl::IsDataLoss(error)) return Fail(ReasonFor(error), MessageOf(error), now);
  storage_warning_ = absl::StrFormat(
      "%s; %s", error.message(),
      manifest_.has_checkpoint()
          ? absl::StrFormat("checkpoint %d is kept", manifest_.checkpoint().number())
          : "there is no checkpoint yet");
  events_.Add(now, pb::Event::Warning, "%s", storage_warning_);
  retry_at_ = now + kPauseAfterFailure;
  next_checkpoint_ = now + absl::Seconds(spec().checkpoint().every_seconds());
  const bool blocks_the_job = what != Writing::kCheckpoint || CheckpointIsNeeded(now);
  if (blocks_the_job && ++storage_failures_ >= kMostStorageFailures) {
    Fail("StorageError",
         storage_warning_ + ". Make room or mend the output, then run the job again", now);
  }
}

}  // namespace shoal
