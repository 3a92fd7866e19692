#include "lib/checkpoint/milestones.h"

#include <algorithm>

#include "lib/spec/epoch_shape.h"

namespace shoal {
namespace {

const pb::TrainingSpec& TrainingOf(const pb::Manifest& manifest) {
  return manifest.job().spec().training();
}

int64_t VersionAfter(int epochs, const pb::Manifest& manifest) {
  return EpochShape(manifest.blueprint().shape()).VersionAfter(epochs);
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
int64_t EvaluationsSinceBest(const pb::Manifest& manifest) {
  const auto& all = manifest.evaluations();
  if (!TrainingOf(manifest).has_early_stopping()) return -1;
  const auto best = std::ranges::max_element(all, {}, [&](const pb::Evaluation& evaluation) {
    return MeritOf(evaluation, TrainingOf(manifest).early_stopping().metric());
  });
  return all.end() - best - 1;
}

}  // namespace

int64_t NextMilestone(const pb::Manifest& manifest) {
  int64_t next = VersionAfter(manifest.epochs_done() + 1, manifest);
  if (TrainingOf(manifest).has_max_steps()) next = std::min(next, TrainingOf(manifest).max_steps());
  const int64_t every = TrainingOf(manifest).eval_every_steps();
  return every == 0 ? next : std::min(next, (manifest.version_done() / every + 1) * every);
}

int64_t LastMilestone(const pb::Manifest& manifest) {
  const pb::TrainingSpec& training = TrainingOf(manifest);
  return std::min(VersionAfter(training.epochs(), manifest),
                  training.has_max_steps() ? training.max_steps() : INT64_MAX);
}

void PassMilestone(pb::Manifest& manifest) {
  manifest.set_version_done(manifest.checkpoint().version());
  manifest.set_epochs_done(static_cast<int>(manifest.version_done() / VersionAfter(1, manifest)));
  if (EvaluationsSinceBest(manifest) != 0) return;
  *manifest.mutable_best() = manifest.checkpoint();
  manifest.clear_best_source();
}

bool HasStoppedEarly(const pb::Manifest& manifest) {
  return EvaluationsSinceBest(manifest) >=
         std::max(1, TrainingOf(manifest).early_stopping().patience());
}

bool IsFinished(const pb::Manifest& manifest) {
  const pb::TrainingSpec& training = TrainingOf(manifest);
  return manifest.epochs_done() >= training.epochs() ||
         (training.has_max_steps() && manifest.version_done() >= training.max_steps()) ||
         HasStoppedEarly(manifest);
}

}  // namespace shoal
