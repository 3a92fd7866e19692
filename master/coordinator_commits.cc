// The Coordinator's durable state: what is committed, and when.
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/model/calling.h"
#include "lib/model/settings.h"
#include "lib/model/weighing.h"
#include "lib/spec/job_status.h"
#include "lib/spec/spec.h"
#include "master/coordinator.h"

namespace shoal {
namespace {

constexpr int kMostStorageFailures = 3;
constexpr absl::Duration kPauseAfterFailure = absl::Seconds(1);

// Why the evaluation has no metrics to go by, if so.
std::optional<std::string> FlawOf(const Tally& tally, const pb::JobSpec& spec) {
  const pb::DataSpec& data = spec.data();
  const char* field = data.has_eval_fraction() ? "spec.data.evalFraction" : "spec.data.eval";
  const std::string records = Counted(tally.records(), "record");
  if (tally.weight() == 0 && tally.records() > 0) {
    return absl::StrFormat("%s: all weights of the %s to evaluate on are 0; check the column %s",
                           field, records, Quoted(data.weight_column()));
  }
  if (spec.model().task() != pb::ModelSpec::binary || tally.Metrics().has_auc())
    return std::nullopt;
  return absl::StrFormat("%s: the %s held out are all of one class%s; %s", field, records,
                         data.has_weight_column() ? ", but for any of weight 0" : "",
                         data.has_eval_fraction() ? "raise it" : "check their weights");
}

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
  const auto* declaring = StageAs<DeclaringStage>();
  if (spec().has_data() ? plan_ && !manifest_.has_index() : !manifest_.has_blueprint()) {
    DrawBlueprint(now);
  } else if (declaring != nullptr && declaring->layout()) {
    CommitSource(*declaring->layout(), now);
  } else if (evaluation != nullptr && evaluation->finished()) {
    CommitEvaluation(evaluation->tally(), now);
  } else if (suspended_at_ && (!IsChanging() || saved_as_of_ >= *suspended_at_)) {
    End(pb::JobStatus::Suspended, "", kHowToResume, now);
  } else if (desk_ && desk_->wanted_restore() != nullptr) {
    CommitRestore(*desk_->wanted_restore());
  } else if (desk_ && placement_ && placement_->has_orphans() && now >= next_checkpoint_) {
    // Only a write tells a master that it has been replaced, and without ps it saves nothing. The
    // programs that are still with it would wait for ever, so it writes its manifest again.
    next_checkpoint_ = now + std::max(lease_, absl::Seconds(spec().checkpoint().every_seconds()));
    BeginCommit(Writing::kBlueprint);
  } else if (IsChanging()) {
    Checkpoint(now);
  }
}

void Coordinator::DrawBlueprint(absl::Time now) {
  if (!plan_) {
    BeginCommit(Writing::kBlueprint).manifest.mutable_blueprint();
    return;
  }
  if (manifest_.has_checkpoint() || blueprint_) return CommitIndex();
  const auto* declaring = StageAs<DeclaringStage>();
  if (declaring != nullptr && !declaring->layout()) {
    if (suspended_at_) End(pb::JobStatus::Suspended, "", kHowToResume, now);
    return;
  }
  const absl::Status drawn =
      CompleteBlueprint(declaring != nullptr ? &*declaring->layout() : nullptr, now);
  if (!drawn.ok()) return Fail(ReasonFor(drawn), MessageOf(drawn), now);
  if (blueprint_) CommitIndex();
}

// Without a declared layout, that of a user's model only gets as far as asking for one.
absl::Status Coordinator::CompleteBlueprint(const pb::ModelLayout* declared, absl::Time now) {
  pb::Blueprint blueprint;
  SHOAL_ASSIGN_OR_RETURN(
      *blueprint.mutable_statistics(),
      warm_start_ ? warm_start_->CarryOver(plan_->Statistics()) : plan_->Statistics());
  if (declared != nullptr) {
    *blueprint.mutable_layout() = *declared;
    stage_.reset();
  } else if (IsUsersModel(spec())) {
    stage_ = std::make_unique<DeclaringStage>(blueprint.statistics(), serials_);
    return absl::OkStatus();
  } else {
    SHOAL_ASSIGN_OR_RETURN(*blueprint.mutable_layout(),
                           LayoutOf(MakeBuiltInModel, SettingsOf(spec(), blueprint.statistics())));
  }
  *blueprint.mutable_shape() = plan_->shape().ToProto();
  blueprint.set_damps_steps(true);  // In any mode, since WeighsMetrics() goes by it too.
  if (warm_start_) {
    SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> warnings, warm_start_->Fit(blueprint));
    for (const std::string& warning : warnings) events_.Add(now, pb::Event::Warning, "%s", warning);
  }
  blueprint_ = std::move(blueprint);
  return absl::OkStatus();
}

void Coordinator::CommitIndex() {
  Commit& commit = BeginCommit(Writing::kIndex);
  commit.index = &plan_->index();
  commit.notes_folder = IsTorch(spec());
  commit.index_serial = serials_.Next();
  commit.manifest.clear_files();
  for (const pb::FileIndex& file : plan_->index().files())
    *commit.manifest.add_files() = file.file();
  if (manifest_.has_checkpoint()) return;  // The weights were made for the blueprint that it has.
  *commit.manifest.mutable_blueprint() = *blueprint_;
  if (warm_start_) commit.warm_start = &*warm_start_;
}

// As a new checkpoint, since numbers and attempts only rise.
void Coordinator::CommitRestore(const pb::Checkpoint& checkpoint) {
  save_.reset();
  Commit& commit = BeginCommit(Writing::kRestore);
  commit.verifies_checkpoint = true;
  pb::Checkpoint& next = *commit.manifest.mutable_checkpoint() = checkpoint;
  next.set_number(manifest_.checkpoint().number() + 1);
  next.set_attempt(manifest_.checkpoint().attempt());
}

void Coordinator::CommitEvaluation(const Tally& tally, absl::Time now) {
  if (const std::optional<std::string> flaw = FlawOf(tally, spec()))
    return Fail("BadData", *flaw, now);
  pb::Manifest& next = BeginCommit(Writing::kEvaluation).manifest;
  pb::Evaluation& evaluation = *next.add_evaluations();
  evaluation.set_epoch(next.epochs_done() + 1);
  evaluation.set_model_version(next.checkpoint().version());
  evaluation.set_records(tally.records());
  *evaluation.mutable_metrics() = tally.Metrics();
  // Unweighted metrics are no ground for a verdict on a model that was trained with weights.
  if (tally.weight() > 0 &&
      (WeighsMetrics(next.blueprint()) || !spec().data().has_weight_column())) {
    evaluation.set_constant_loss(tally.ConstantLoss());
    if (tally.EffectiveRecords() < static_cast<double>(tally.records()))
      evaluation.set_effective_records(tally.EffectiveRecords());
  }
  PassMilestone(next);
}

void Coordinator::Checkpoint(absl::Time now) {
  if (!save_) {
    const pb::Checkpoint& last = manifest_.checkpoint();
    const bool has_changed =
        shown_version_ != last.version() ||
        (desk_ && desk_->journal().state().sequence() != last.journal().sequence());
    if (!placement_->settled() ||
        !((has_changed && now >= next_checkpoint_) || CheckpointIsNeeded(now)))
      return;
    save_.emplace(serials_.Next(), manifest_, *placement_, now);
    if (!desk_) return;
    save_->Include(desk_->journal().state());
    wishes_ = desk_->wishes();
    save_is_final_ = !plan_ && MilestoneIsReached();
    if (save_is_final_) save_->MakeFinal();
    return;
  }
  std::optional<absl::StatusOr<pb::Checkpoint>> collected = save_->Collect(members_.ps(), now);
  if (!collected) return;
  saving_as_of_ = save_->began();
  save_.reset();
  if (!collected->ok()) return OnStorageFailure(collected->status(), Writing::kCheckpoint, now);
  CommitCheckpoint(**std::move(collected));
}

void Coordinator::CommitCheckpoint(pb::Checkpoint checkpoint) {
  constexpr int kMostNamed = 5;
  pb::Manifest& next = BeginCommit(Writing::kCheckpoint).manifest;
  auto& saved = *next.mutable_saved();
  for (const std::string& name : wishes_.names) {
    if (const auto same = std::ranges::find(saved, name, &pb::NamedCheckpoint::name);
        same != saved.end())
      saved.erase(same);
    pb::NamedCheckpoint& named = *saved.Add();
    named.set_name(name);
    *named.mutable_checkpoint() = checkpoint;
  }
  saved.DeleteSubrange(0, std::max(0, saved.size() - kMostNamed));
  *next.mutable_checkpoint() = std::move(checkpoint);
  if (save_is_final_) next.set_epochs_done(spec().training().epochs());
  // A milestone is passed only when the snapshots' own ledgers say so.
  if (plan_ && plan_->evaluation_tasks() == 0 && next.checkpoint().version() >= NextMilestone(next))
    PassMilestone(next);
}

bool Coordinator::CheckpointIsNeeded(absl::Time now) const {
  return (MilestoneIsReached() && !MilestoneIsSaved()) || suspended_at_ ||
         (desk_ && desk_->wants_checkpoint()) ||
         (stranded_at_ && now >= *stranded_at_ && saved_as_of_ < *stranded_at_);
}

Commit& Coordinator::BeginCommit(Writing what) {
  writing_ = what;
  Commit& commit = effects_.commit.emplace(Commit{.manifest = manifest_});
  commit.manifest.set_number(manifest_.number() + 1);
  *commit.manifest.mutable_counters() = meter_.counters();
  *commit.manifest.mutable_events() = events_.All();
  *commit.manifest.mutable_history() = history_.points();
  if (supervision_.has_ps_autoscale())
    commit.manifest.mutable_autoscaled()->set_ps(autoscaler_.ps_to_keep());
  return commit;
}

void Coordinator::OnCommitted(absl::StatusOr<pb::Manifest> committed, absl::Time now) {
  SHOAL_CHECK(writing_.has_value());
  const Writing what = *std::exchange(writing_, std::nullopt);
  if (absl::IsAborted(committed.status())) {
    fenced_ = true;
    return;
  }
  // The job is none the worse, so only the program hears of it.
  if (!committed.ok() && what == Writing::kRestore)
    return desk_->OnRestored(absl::DataLossError(committed.status().message()));
  if (!committed.ok()) return OnStorageFailure(committed.status(), what, now);
  storage_failures_ = 0;
  storage_warning_.clear();
  if (committed->version_done() != manifest_.version_done() || what == Writing::kFallBack)
    stage_.reset();
  committed->mutable_job()->Swap(manifest_.mutable_job());  // It may have been edited since.
  manifest_ = *std::move(committed);

  const pb::Checkpoint& checkpoint = manifest_.checkpoint();
  switch (what) {
    case Writing::kIndex:
      events_.Add(now, pb::Event::Indexed, "indexed %s: %s to train on",
                  Counted(manifest_.files_size(), "file"),
                  Counted(plan_->train_records(), "record"));
      if (warm_start_)
        events_.Add(now, pb::Event::Restored, "%s",
                    warm_start_->Describe(manifest_.blueprint().statistics()));
      break;
    case Writing::kBlueprint: break;
    case Writing::kSource: stage_.reset(); break;
    case Writing::kRestore:
      desk_->OnRestored(absl::OkStatus());
      placement_->DiscardAll();
      break;
    case Writing::kCheckpoint:
      if (desk_) desk_->OnSaved(wishes_);
      saved_as_of_ = saving_as_of_;
      next_checkpoint_ = now + absl::Seconds(spec().checkpoint().every_seconds());
      // The snapshots may be ahead of the ps' last reports.
      if (checkpoint.version() >= shown_version_) {
        shown_version_ = checkpoint.version();
        shown_ledger_ = checkpoint.ledger();
      }
      events_.Add(now, pb::Event::Checkpointed, "saved checkpoint %d, at version %d",
                  checkpoint.number(), VersionOf(checkpoint));
      break;
    case Writing::kEvaluation: {
      const pb::Evaluation& evaluation = *manifest_.evaluations().rbegin();
      events_.Add(now, pb::Event::Evaluated, "epoch %d%s: %s, on %s", evaluation.epoch(),
                  evaluation.epoch() > manifest_.epochs_done()
                      ? absl::StrFormat(", version %d", evaluation.model_version())
                      : "",
                  Describe(evaluation.metrics()), Counted(evaluation.records(), "record"));
      break;
    }
    case Writing::kFallBack:
      events_.Add(now, pb::Event::Warning, "falling back to checkpoint %d, at version %d",
                  checkpoint.number(), VersionOf(checkpoint));
      common_.reset();
      if (placement_) placement_->DiscardAll();
      break;
  }
}

void Coordinator::OnStorageFailure(const absl::Status& error, Writing what, absl::Time now) {
  if (absl::IsDataLoss(error) || WarmStart::Blames(error))
    return Fail(ReasonFor(error), MessageOf(error), now);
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
