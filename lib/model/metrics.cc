#include "lib/model/metrics.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace shoal {
namespace {

using Task = Objective::Task;

// Rises with the score.
uint32_t BinOf(float score) {
  constexpr uint32_t kSign = 0x80000000;
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);  // The sum turns -0 into 0.
  return ((bits & kSign) != 0 ? ~bits : bits | kSign) >> 8;
}

}  // namespace

void Tally::Add(std::span<const float> scores, std::span<const float> labels) {
  for (; !scores.empty(); ++records_) {
    const std::span<const float> own = scores.first(objective_.outputs);
    loss_ += objective_.Loss(own.data(), labels.data());
    if (objective_.task == Task::kBinary) {
      Counts& counts = bins_[BinOf(own[0])];
      ++(labels[0] > 0 ? counts.positives : counts.negatives);
      float prediction = 0;
      objective_.Predict(own.data(), &prediction);
      predicted_positives_ += prediction;
    } else if (objective_.task == Task::kMulticlass) {
      if (std::ranges::max_element(own) - own.begin() == static_cast<int>(labels[0])) ++correct_;
    } else {
      for (size_t k = 0; k < own.size(); ++k)
        absolute_error_ += std::abs(static_cast<double>(own[k]) - labels[k]);
    }
    scores = scores.subspan(own.size());
    labels = labels.subspan(objective_.labels_each());
  }
}

void Tally::Merge(const pb::Tally& other) {
  records_ += other.records();
  loss_ += other.loss();
  absolute_error_ += other.absolute_error();
  predicted_positives_ += other.predicted_positives();
  correct_ += other.correct();
  const int bins = std::min({other.bins_size(), other.negatives_size(), other.positives_size()});
  for (int i = 0; i < bins; ++i) {
    Counts& counts = bins_[other.bins(i)];
    counts.negatives += other.negatives(i);
    counts.positives += other.positives(i);
  }
}

pb::Tally Tally::ToProto() const {
  pb::Tally tally;
  tally.set_records(records_);
  tally.set_loss(loss_);
  tally.set_absolute_error(absolute_error_);
  tally.set_predicted_positives(predicted_positives_);
  tally.set_correct(correct_);
  std::vector<std::pair<uint32_t, Counts>> sorted(bins_.begin(), bins_.end());
  std::ranges::sort(sorted, {}, &std::pair<uint32_t, Counts>::first);
  for (const auto& [bin, counts] : sorted) {
    tally.add_bins(bin);
    tally.add_negatives(counts.negatives);
    tally.add_positives(counts.positives);
  }
  return tally;
}

bool Tally::finite() const { return std::isfinite(loss_); }

pb::Metrics Tally::Metrics() const {
  pb::Metrics metrics;
  if (records_ == 0 || !finite()) return metrics;
  const auto records = static_cast<double>(records_);
  if (objective_.task == Task::kRegression) {
    const double values = records * static_cast<double>(objective_.outputs);
    metrics.set_rmse(std::sqrt(2 * loss_ / values));
    metrics.set_mae(absolute_error_ / values);
    return metrics;
  }
  metrics.set_log_loss(loss_ / records);
  if (objective_.task == Task::kBinary) {
    AddCurves(metrics);
  } else {
    metrics.set_accuracy(static_cast<double>(correct_) / records);
  }
  return metrics;
}

void Tally::AddCurves(pb::Metrics& metrics) const {
  const pb::Tally sorted = ToProto();
  double positives = 0;  // These two are of the scores so far, from the highest down.
  double negatives = 0;
  double pairs_won = 0;  // A tie counts as half.
  double precisions = 0;
  for (int i = sorted.bins_size(); i-- > 0;) {
    const auto tied_positives = static_cast<double>(sorted.positives(i));
    const auto tied_negatives = static_cast<double>(sorted.negatives(i));
    pairs_won += tied_negatives * (positives + tied_positives / 2);
    positives += tied_positives;
    negatives += tied_negatives;
    precisions += tied_positives * positives / (positives + negatives);
  }
  if (positives == 0) return;
  metrics.set_calibration(predicted_positives_ / positives);
  if (negatives == 0) return;
  metrics.set_auc(pairs_won / (negatives * positives));
  metrics.set_pr_auc(precisions / positives);
}

std::string Describe(const pb::Metrics& metrics) {
  std::vector<std::string> parts;
  if (metrics.has_auc()) parts.push_back(absl::StrFormat("auc %.4f", metrics.auc()));
  if (metrics.has_accuracy()) parts.push_back(absl::StrFormat("accuracy %.4f", metrics.accuracy()));
  if (metrics.has_log_loss()) parts.push_back(absl::StrFormat("logLoss %.4f", metrics.log_loss()));
  if (metrics.has_pr_auc()) parts.push_back(absl::StrFormat("prAuc %.4f", metrics.pr_auc()));
  if (metrics.has_calibration())
    parts.push_back(absl::StrFormat("calibration %.3f", metrics.calibration()));
  if (metrics.has_rmse()) parts.push_back(absl::StrFormat("rmse %.6g", metrics.rmse()));
  if (metrics.has_mae()) parts.push_back(absl::StrFormat("mae %.6g", metrics.mae()));
  return absl::StrJoin(parts, ", ");
}

}  // namespace shoal
