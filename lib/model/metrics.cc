#include "lib/model/metrics.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace shoal {
namespace {

// Rises with the score.
uint32_t BinOf(float score) {
  constexpr uint32_t kSign = 0x80000000;
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);  // The sum turns -0 into 0.
  return ((bits & kSign) != 0 ? ~bits : bits | kSign) >> 8;
}

}  // namespace

void Tally::Add(std::span<const float> scores, std::span<const float> labels) {
  records_ += std::ssize(scores);
  for (size_t i = 0; i < scores.size(); ++i) {
    loss_ += LossFor(task_, scores[i], labels[i]);
    if (task_ == pb::ModelSpec::binary) {
      Counts& counts = bins_[BinOf(scores[i])];
      ++(labels[i] > 0 ? counts.positives : counts.negatives);
    } else {
      absolute_error_ += std::abs(static_cast<double>(scores[i]) - labels[i]);
    }
  }
}

void Tally::Merge(const pb::Tally& other) {
  records_ += other.records();
  loss_ += other.loss();
  absolute_error_ += other.absolute_error();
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
  if (task_ != pb::ModelSpec::binary) {
    metrics.set_rmse(std::sqrt(2 * loss_ / records));
    metrics.set_mae(absolute_error_ / records);
    return metrics;
  }
  metrics.set_log_loss(loss_ / records);
  const pb::Tally sorted = ToProto();
  double negatives = 0;
  double pairs_won = 0;  // A tie counts as half.
  for (int i = 0; i < sorted.bins_size(); ++i) {
    const auto tied = static_cast<double>(sorted.negatives(i));
    pairs_won += static_cast<double>(sorted.positives(i)) * (negatives + tied / 2);
    negatives += tied;
  }
  if (0 < negatives && negatives < records) {
    metrics.set_auc(pairs_won / (negatives * (records - negatives)));
  }
  return metrics;
}

std::string Describe(const pb::Metrics& metrics) {
  std::vector<std::string> parts;
  if (metrics.has_auc()) parts.push_back(absl::StrFormat("auc %.4f", metrics.auc()));
  if (metrics.has_log_loss()) parts.push_back(absl::StrFormat("logLoss %.4f", metrics.log_loss()));
  if (metrics.has_rmse()) parts.push_back(absl::StrFormat("rmse %.6g", metrics.rmse()));
  if (metrics.has_mae()) parts.push_back(absl::StrFormat("mae %.6g", metrics.mae()));
  return absl::StrJoin(parts, ", ");
}

}  // namespace shoal
