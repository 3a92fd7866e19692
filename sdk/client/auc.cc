#include "shoal/auc.h"

#include <array>
#include <cmath>

#include "lib/base/status.h"
#include "lib/model/ranking.h"
#include "sdk/client/thresholds.h"

namespace shoal {
namespace {

constexpr int kThresholds = 200;
constexpr std::array kCounts = {"tp", "fp", "tn", "fn"};
enum { kTruePositives, kFalsePositives, kTrueNegatives, kFalseNegatives };

double ThresholdAt(int index) {
  constexpr double kMargin = 1e-7;
  return index == 0                 ? -kMargin
         : index == kThresholds - 1 ? 1 + kMargin
                                    : index / (kThresholds - 1.0);
}

std::vector<Ids> AllThresholds() {
  Ids all;
  for (int index = 0; index < kThresholds; ++index) all.emplace_back(index);
  return {kCounts.size(), all};
}

template <typename WeightOf>
absl::StatusOr<std::vector<Tensor>> SumAtThresholds(std::span<const float> labels,
                                                    std::span<const float> predictions, Type type,
                                                    WeightOf weight_of) {
  using Sum = decltype(weight_of(0));
  if (labels.size() != predictions.size())
    return Invalid("there are %d labels for %d predictions", labels.size(), predictions.size());
  std::vector counts(kCounts.size(), Tensor(type, {kThresholds}));
  for (size_t i = 0; i < labels.size(); ++i) {
    const bool is_a_chance = 0 <= predictions[i] && predictions[i] <= 1;
    if (!is_a_chance) return Invalid("a prediction must be from 0 to 1, but is %g", predictions[i]);
    const bool is_positive = std::abs(labels[i] - 1) < 1e-6;
    const std::span<Sum> above =
        counts[is_positive ? kTruePositives : kFalsePositives].template mutable_values<Sum>();
    const std::span<Sum> below =
        counts[is_positive ? kFalseNegatives : kTrueNegatives].template mutable_values<Sum>();
    for (int index = 0; index < kThresholds; ++index)
      (predictions[i] > ThresholdAt(index) ? above : below)[index] += weight_of(i);
  }
  return counts;
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> CountAtThresholds(std::span<const float> labels,
                                                      std::span<const float> predictions) {
  return SumAtThresholds(labels, predictions, Type::kInt64,
                         [](size_t /*record*/) { return int64_t{1}; });
}

absl::StatusOr<std::vector<Tensor>> WeighAtThresholds(std::span<const float> labels,
                                                      std::span<const float> predictions,
                                                      std::span<const float> weights) {
  return SumAtThresholds(labels, predictions, Type::kFloat64,
                         [&](size_t record) { return static_cast<double>(weights[record]); });
}

std::optional<double> AucOf(std::span<const Tensor> counts) {
  constexpr double kSmoothing = 1e-6;
  const Tensor& positives_above = counts[kTruePositives];
  const Tensor& negatives_above = counts[kFalsePositives];
  // Predictions between two thresholds count as tied.
  Ranking ranking;
  for (int at = kThresholds - 1; at > 0; --at) {
    ranking.AddTied(positives_above[at - 1] - positives_above[at],
                    negatives_above[at - 1] - negatives_above[at]);
  }
  if (ranking.positives() == 0 || ranking.negatives() == 0) return std::nullopt;
  return ranking.Auc(kSmoothing);
}

absl::StatusOr<StreamingAuc> StreamingAuc::Open(Client& client, const std::string& name) {
  StreamingAuc auc(client);
  for (const char* count : kCounts) {
    SHOAL_ASSIGN_OR_RETURN(auc.counts_.emplace_back(), client.Declare({.name = name + "/" + count,
                                                                       .type = Type::kInt64,
                                                                       .shape = {kThresholds},
                                                                       .saved = false}));
  }
  return auc;
}

absl::Status StreamingAuc::Add(std::span<const float> labels, std::span<const float> predictions) {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<Tensor> counts, CountAtThresholds(labels, predictions));
  return client_->Add(counts_, AllThresholds(), counts);
}

absl::StatusOr<std::optional<double>> StreamingAuc::Value() {
  std::vector<Client::Rows> wanted;
  wanted.reserve(counts_.size());
  for (const Variable& count : counts_) wanted.push_back({count.name()});
  SHOAL_ASSIGN_OR_RETURN(const Client::Pulled pulled, client_->Pull(wanted));
  return AucOf(pulled.values);
}

absl::Status StreamingAuc::Reset() {
  return client_->Assign(counts_, AllThresholds(),
                         std::vector(kCounts.size(), Tensor(Type::kInt64, {kThresholds})));
}

}  // namespace shoal
