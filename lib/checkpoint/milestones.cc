#include "lib/checkpoint/milestones.h"

#include <algorithm>

#include "lib/model/optimizer.h"
#include "lib/spec/epoch_shape.h"
#include "lib/spec/job_status.h"
#include "lib/spec/metric_names.h"

namespace shoal {
namespace {

const pb::TrainingSpec& TrainingOf(const pb::CommitRecord& commit_record) {
  return commit_record.job().spec().training();
}

int64_t VersionAfter(int epochs, const pb::CommitRecord& commit_record) {
  return EpochShape(commit_record.blueprint().shape()).VersionAfter(epochs);
}

// The first of equals counts as the best. Negative without early stopping, or before any
// evaluation.
int64_t EvaluationsSinceBest(const pb::CommitRecord& commit_record) {
  const auto& all = commit_record.evaluations();
  if (!TrainingOf(commit_record).has_early_stopping()) return -1;
  const pb::EarlyStoppingSpec& stopping = TrainingOf(commit_record).early_stopping();
  const auto first = std::ranges::lower_bound(all, commit_record.best_from_version(), {},
                                              &pb::Evaluation::model_version);
  const auto best = std::ranges::max_element(first, all.end(), {}, [&](const auto& evaluation) {
    return MeritOf(evaluation, stopping.head(), stopping.metric());
  });
  return all.end() - best - 1;
}

void WatchForPlateau(pb::CommitRecord& commit_record) {
  const pb::PlateauSpec& spec = TrainingOf(commit_record).reduce_on_plateau();
  pb::Evaluation& newest = *commit_record.mutable_evaluations()->rbegin();
  pb::Plateau& plateau = *commit_record.mutable_plateau();
  const std::optional<double> merit = MeritOf(newest, spec.head(), spec.metric());
  plateau.set_waited(plateau.waited() + 1);
  if (merit && (!plateau.has_best_merit() || *merit > plateau.best_merit())) {
    plateau.set_best_merit(*merit);
    plateau.set_waited(0);
  } else if (plateau.waited() >= spec.patience()) {
    plateau.set_cuts(plateau.cuts() + 1);
    plateau.set_waited(0);
  }
  newest.set_rate_share(RateShareAfter(plateau.cuts(), TrainingOf(commit_record)));
}

// Every commit record and status has all recent evaluations, and these parts of one can be large.
void DropOldDetails(pb::CommitRecord& commit_record) {
  for (pb::Evaluation& evaluation : *commit_record.mutable_evaluations()) {
    const int64_t version = evaluation.model_version();
    if (version != commit_record.version_done() && version != commit_record.best().version())
      DropDetails(evaluation);
  }
}

}  // namespace

int64_t NextMilestone(const pb::CommitRecord& commit_record) {
  int64_t next = VersionAfter(commit_record.epochs_done() + 1, commit_record);
  if (TrainingOf(commit_record).has_max_steps())
    next = std::min(next, TrainingOf(commit_record).max_steps());
  const int64_t every = TrainingOf(commit_record).eval_every_steps();
  return every == 0 ? next : std::min(next, (commit_record.version_done() / every + 1) * every);
}

int64_t LastMilestone(const pb::CommitRecord& commit_record) {
  const pb::TrainingSpec& training = TrainingOf(commit_record);
  return std::min(VersionAfter(training.epochs(), commit_record),
                  training.has_max_steps() ? training.max_steps() : INT64_MAX);
}

void PassMilestone(pb::CommitRecord& commit_record) {
  commit_record.set_version_done(commit_record.checkpoint().version());
  commit_record.set_epochs_done(
      static_cast<int>(commit_record.version_done() / VersionAfter(1, commit_record)));
  if (TrainingOf(commit_record).has_reduce_on_plateau()) WatchForPlateau(commit_record);
  if (EvaluationsSinceBest(commit_record) == 0) {
    *commit_record.mutable_best() = commit_record.checkpoint();
    commit_record.clear_best_source();
  }
  DropOldDetails(commit_record);
}

void ForgetBest(pb::CommitRecord& commit_record) {
  commit_record.set_best_from_version(commit_record.checkpoint().version());
  commit_record.clear_best();
  commit_record.clear_best_source();
  if (EvaluationsSinceBest(commit_record) == 0)
    *commit_record.mutable_best() = commit_record.checkpoint();
}

bool HasStoppedEarly(const pb::CommitRecord& commit_record) {
  return EvaluationsSinceBest(commit_record) >=
         std::max(1, TrainingOf(commit_record).early_stopping().patience());
}

bool IsFinished(const pb::CommitRecord& commit_record) {
  if (commit_record.job().spec().data().has_stream()) return commit_record.stream().is_caught_up();
  const pb::TrainingSpec& training = TrainingOf(commit_record);
  return commit_record.epochs_done() >= training.epochs() ||
         (training.has_max_steps() && commit_record.version_done() >= training.max_steps()) ||
         HasStoppedEarly(commit_record);
}

}  // namespace shoal
