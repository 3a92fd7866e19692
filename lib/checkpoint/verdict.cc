#include "lib/checkpoint/verdict.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "lib/base/text.h"
#include "lib/checkpoint/milestones.h"
#include "lib/data/features/transformer.h"

namespace shoal {
namespace {

constexpr double kMostLossOverConstant = 1.1;

// How seldom a sound model may fail for the luck of its evaluation's records.
constexpr double kChance = 1e-3;

// The constant is fitted to the very records that judge it, and on a handful it beats any honest
// model. Both of these give the logarithm of the odds against that being all there is to it.

// If the model's probabilities are right, no fixed constant makes the labels x times as likely
// more than once in x. The best one is chosen from one for each way to count the classes.
double OddsInClassification(double loss, double constant, double records, int classes) {
  double choices = 0;
  for (int k = 1; k < classes; ++k) choices += std::log1p(records / k);
  return records * (loss - constant) - choices;
}

// With normal errors, the true mean has r times the fitted one's squared error less often than r to
// the power of -(records - 1) / 2.
double OddsInRegression(double loss, double constant, double records) {
  return (records - 1) / 2 * std::log(loss / constant);
}

}  // namespace

std::optional<std::string> WhyWorseThanConstant(const pb::CommitRecord& commit_record) {
  const auto& all = commit_record.evaluations();
  const auto kept =
      std::ranges::find(all, FinalModelOf(commit_record).version(), &pb::Evaluation::model_version);
  if (kept == all.end() || kept->constant_loss() <= 0) return std::nullopt;

  const pb::Metrics& metrics = kept->metrics();
  const double loss = metrics.has_rmse() ? metrics.rmse() * metrics.rmse() : metrics.log_loss();
  const double constant = kept->constant_loss();
  if (loss <= kMostLossOverConstant * constant) return std::nullopt;
  const double records = kept->has_effective_records() ? kept->effective_records()
                                                       : static_cast<double>(kept->records());
  const int classes =
      std::max(2, ClassesOf(commit_record.blueprint().statistics(), 0).names_size());
  const double odds = metrics.has_rmse() ? OddsInRegression(loss, constant, records)
                                         : OddsInClassification(loss, constant, records, classes);
  if (odds < -std::log(kChance)) return std::nullopt;

  const pb::JobSpec& spec = commit_record.job().spec();
  return absl::StrFormat(
      "the final model has a %s of %.4g on %s, where a constant has %.4g. Likely causes: too high "
      "a spec.training.optimizer.learningRate; overfitting, which %s would curb; too little "
      "training; %sor evaluation data unlike the training data. Its checkpoints are kept",
      metrics.has_rmse() ? "mean squared error" : "log loss", loss,
      Counted(kept->records(), "record"), constant,
      spec.training().has_early_stopping() ? "l2 or a lower evalEverySteps"
                                           : "earlyStopping, l2 or fewer epochs",
      spec.model().has_torch_spec() ? "a loss or scores that are not the task's; " : "");
}

}  // namespace shoal
