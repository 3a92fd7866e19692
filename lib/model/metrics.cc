#include "lib/model/metrics.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include <map>
#include <utility>
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lib/model/ranking.h"

namespace shoal {
namespace {

using Task = Objective::Task;

// Rises with the score.
uint32_t BinOf(float score) {
  constexpr uint32_t kSign = 0x80000000;
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);  // The sum turns -0 into 0.
  return ((bits & kSign) != 0 ? ~bits : bits | kSign) >> 8;
}

// The score in the middle of a bin.
float ScoreOf(uint32_t bin) {
  constexpr uint32_t kSign = 0x80000000;
  const uint32_t ordered = bin << 8 | 0x80;
  return std::bit_cast<float>((ordered & kSign) != 0 ? ordered ^ kSign : ~ordered);
}

}  // namespace

Tally::Tally(const Objective& objective) : objective_(objective), label_means_(objective.outputs) {}

// Chan's formula, which keeps the variance of large labels from cancelling, and leaves that of
// equal ones at exactly 0.
template <typename MeanOf>
void Tally::AddLabels(double weight, MeanOf mean_of) {
  const double share = weight / (weight_ + weight);
  for (size_t k = 0; k < label_means_.size(); ++k) {
    const double distance = mean_of(k) - label_means_[k];
    label_means_[k] += distance * share;
    squared_deviations_ += distance * distance * weight_ * share;
  }
  weight_ += weight;
}

void Tally::Add(std::span<const float> scores, std::span<const float> labels,
                std::span<const float> weights) {
  const size_t outputs = objective_.outputs;
  for (size_t i = 0; i < scores.size() / outputs; ++i, ++records_) {
    const float weight = weights.empty() ? 1 : weights[i];
    if (weight > 0)
      AddRecord(scores.subspan(i * outputs, outputs), &labels[i * objective_.labels_each()],
                weight);
  }
}

void Tally::AddRecord(std::span<const float> scores, const float* labels, double weight) {
  squared_weights_ += weight * weight;
  loss_ += weight * objective_.Loss(scores.data(), labels);
  if (objective_.task == Task::kMulticlass) {
    const auto label = static_cast<size_t>(*labels);
    if (&*std::ranges::max_element(scores) == &scores[label]) correct_ += weight;
    AddLabels(weight, [&](size_t k) { return k == label ? 1.0 : 0.0; });
    return;
  }
  AddLabels(weight, [&](size_t k) { return static_cast<double>(labels[k]); });
  if (objective_.task == Task::kBinary) {
    Counts& counts = bins_[BinOf(scores[0])];
    // A label between 0 and 1 counts partly as each.
    counts.positives += weight * *labels;
    counts.negatives += weight * (1 - *labels);
    float prediction = 0;
    objective_.Predict(scores.data(), &prediction);
    predicted_positives_ += weight * prediction;
    return;
  }
  for (size_t k = 0; k < scores.size(); ++k)
    absolute_error_ += weight * std::abs(static_cast<double>(scores[k]) - labels[k]);
}

void Tally::Merge(const pb::Tally& other) {
  records_ += other.records();
  if (other.weight() <= 0 || other.label_means_size() != std::ssize(label_means_)) return;
  AddLabels(other.weight(), [&](size_t k) { return other.label_means(static_cast<int>(k)); });
  squared_deviations_ += other.squared_deviations();
  squared_weights_ += other.squared_weights();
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
  tally.set_weight(weight_);
  tally.set_squared_weights(squared_weights_);
  tally.mutable_label_means()->Assign(label_means_.begin(), label_means_.end());
  tally.set_squared_deviations(squared_deviations_);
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
  if (weight_ == 0 || !finite()) return metrics;
  if (objective_.task == Task::kRegression) {
    const double values = weight_ * static_cast<double>(objective_.outputs);
    metrics.set_rmse(std::sqrt(2 * loss_ / values));
    metrics.set_mae(absolute_error_ / values);
    return metrics;
  }
  metrics.set_log_loss(loss_ / weight_);
  if (const double constant = ConstantLoss(); constant > 0)
    metrics.set_normalized_entropy(metrics.log_loss() / constant);
  if (objective_.task == Task::kBinary) {
    AddCurves(metrics);
  } else {
    metrics.set_accuracy(correct_ / weight_);
  }
  return metrics;
}

double Tally::ConstantLoss() const {
  if (objective_.task == Task::kRegression)
    return squared_deviations_ / (weight_ * static_cast<double>(objective_.outputs));
  const auto term = [](double share) {
    return 0 < share && share < 1 ? -share * std::log(share) : 0;
  };
  double entropy = objective_.task == Task::kBinary ? term(1 - label_means_[0]) : 0;
  for (const double share : label_means_) entropy += term(share);
  return entropy;
}

void Tally::AddCurves(pb::Metrics& metrics) const {
  const pb::Tally sorted = ToProto();
  Ranking ranking;
  for (int i = sorted.bins_size(); i-- > 0;)
    ranking.AddTied(sorted.positives(i), sorted.negatives(i));
  if (ranking.positives() == 0) return;
  metrics.set_calibration(predicted_positives_ / ranking.positives());
  if (ranking.negatives() == 0) return;
  metrics.set_auc(ranking.Auc());
  metrics.set_pr_auc(ranking.AveragePrecision());
}

pb::CalibrationPlot Tally::PlotCalibration() const {
  constexpr double kParts = 20;
  const pb::Tally sorted = ToProto();
  pb::CalibrationPlot plot;
  double below = 0;
  double part = -1;
  for (int i = 0; i < sorted.bins_size(); ++i) {
    const double weight = sorted.positives(i) + sorted.negatives(i);
    const double own_part = std::floor(kParts * (below + weight / 2) / weight_);
    if (std::exchange(part, own_part) != own_part) plot.add_points();
    float prediction = ScoreOf(sorted.bins(i));
    objective_.Predict(&prediction, &prediction);
    pb::CalibrationPlot::Point& point = *plot.mutable_points()->rbegin();
    point.set_predicted(point.predicted() + weight * prediction);
    point.set_observed(point.observed() + sorted.positives(i));
    point.set_weight(point.weight() + weight);
    below += weight;
  }
  for (pb::CalibrationPlot::Point& point : *plot.mutable_points()) {
    point.set_predicted(point.predicted() / point.weight());
    point.set_observed(point.observed() / point.weight());
  }
  return plot;
}

std::string Describe(const pb::Metrics& metrics) {
  std::vector<std::string> parts;
  if (metrics.has_auc()) parts.push_back(absl::StrFormat("auc %.4f", metrics.auc()));
  if (metrics.has_gauc()) parts.push_back(absl::StrFormat("gauc %.4f", metrics.gauc()));
  if (metrics.has_accuracy()) parts.push_back(absl::StrFormat("accuracy %.4f", metrics.accuracy()));
  if (metrics.has_log_loss()) parts.push_back(absl::StrFormat("logLoss %.4f", metrics.log_loss()));
  if (metrics.has_pr_auc()) parts.push_back(absl::StrFormat("prAuc %.4f", metrics.pr_auc()));
  if (metrics.has_calibration())
    parts.push_back(absl::StrFormat("calibration %.3f", metrics.calibration()));
  if (metrics.has_rmse()) parts.push_back(absl::StrFormat("rmse %.6g", metrics.rmse()));
  if (metrics.has_mae()) parts.push_back(absl::StrFormat("mae %.6g", metrics.mae()));
  for (const auto& [name, value] :
       std::map<std::string, double>(metrics.at_k().begin(), metrics.at_k().end()))
    parts.push_back(absl::StrFormat("%s %.4f", name, value));
  return absl::StrJoin(parts, ", ");
}

std::string Describe(const pb::Evaluation& evaluation) {
  if (evaluation.heads().empty()) return Describe(evaluation.metrics());
  std::map<std::string, std::string> by_head;
  for (const auto& [name, metrics] : evaluation.heads()) by_head[name] = Describe(metrics);
  return absl::StrJoin(by_head, "; ", absl::PairFormatter(": "));
}

}  // namespace shoal
