#include "lib/checkpoint/milestones.h"

#include <algorithm>

#include "lib/spec/epoch_shape.h"

namespace shoal {
namespace {

const pb::TrainingSpec& TrainingOf(const pb::CommitRecord& commit_record) {
  return commit_record.job().spec().training();
}

int64_t VersionAfter(int epochs, const pb::CommitRecord& commit_record) {
  return EpochShape(commit_record.blueprint().shape()).VersionAfter(epochs);
}

// Higher is better.
double MeritOf(const pb::Evaluation& evaluation, pb::EarlyStoppingSpec::Metric metric) {
  const pb::Metrics& metrics = evaluation.metrics();
  switch (metric) {
    case pb::EarlyStoppingSpec::auc: return metrics.auc();
    case pb::EarlyStoppingSpec::prAuc: return metrics.pr_auc();
    case pb::EarlyStoppingSpec::accuracy: return metrics.accuracy();
    case pb::EarlyStoppingSpec::logLoss: return -metrics.log_loss();
    case pb::EarlyStoppingSpec::rmse: return -metrics.rmse();
    case pb::EarlyStoppingSpec::mae: return -metrics.mae();
  }
  return 0;
}

// The first of equals counts as the best. Negative without early stopping, or before any
// evaluation.
int64_t EvaluationsSinceBest(const pb::CommitRecord& commit_record) {
  const auto& all = commit_record.evaluations();
  if (!TrainingOf(commit_record).has_early_stopping()) return -1;
  const auto first = std::ranges::lower_bound(all, commit_record.best_from_version(), {},
                                              &pb::Evaluation::model_version);
  const auto best = std::ranges::max_element(first, all.end(), {}, [&](const auto& evaluation) {
    return MeritOf(evaluation, TrainingOf(commit_record).early_stopping().metric());
  });
  return all.end() - best - 1;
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
  if (EvaluationsSinceBest(commit_record) != 0) return;
  *commit_record.mutable_best() = commit_record.checkpoint();
  commit_record.clear_best_source();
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
  const pb::TrainingSpec& training = TrainingOf(commit_record);
  return commit_record.epochs_done() >= training.epochs() ||
         (training.has_max_steps() && commit_record.version_done() >= training.max_steps()) ||
         HasStoppedEarly(commit_record);
}

}  // namespace shoal
