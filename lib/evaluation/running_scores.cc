#include "lib/evaluation/running_scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lib/model/ranking.h"

namespace shoal {
namespace {

// The histogram has log-odds from -12 to 8, in steps that move an AUC by about 0.0001.
constexpr int kScoreBins = 320;
constexpr float kLowestScore = -12;
constexpr float kBinsPerUnit = 16;

bool IsBinary(const HeadView& head) { return head.objective.task == Objective::Task::kBinary; }

}  // namespace

RunningScores::RunningScores(const Objective& objective)
    : is_retrieval_(objective.task == Objective::Task::kRetrieval),
      heads_(HeadsOf(is_retrieval_ ? Objective() : objective)),
      starts_{1} {
  for (const HeadView& head : heads_)
    starts_.push_back(starts_.back() + kSums + (IsBinary(head) ? 2 * kScoreBins : 0));
}

void RunningScores::Measure(const Batch& batch, std::span<const float> scores,
                            std::vector<double>& sums) const {
  sums.assign(size(), 0);
  sums[0] = batch.size();
  if (batch.size() == 0) return;
  if (is_retrieval_) return AddPairs(batch, scores, sums);
  const size_t outputs = scores.size() / batch.size();
  const size_t labels_each = batch.labels.size() / batch.size();
  std::vector<float> joint(outputs);
  for (size_t record = 0; record < batch.weights.size(); ++record) {
    std::copy_n(&scores[record * outputs], outputs, joint.begin());
    MakeJoint(heads_, joint);
    for (size_t head = 0; head < heads_.size(); ++head) {
      Add(head, &joint[heads_[head].first_output],
          &batch.labels[record * labels_each + heads_[head].first_label], batch.weights[record],
          sums);
    }
  }
}

// Every other pair is turned round, so that both classes occur.
void RunningScores::AddPairs(const Batch& batch, std::span<const float> vectors,
                             std::span<double> sums) const {
  const size_t records = batch.weights.size();
  const size_t dim = vectors.size() / records / 2;
  for (size_t record = 0; record < records; ++record) {
    const size_t other = (record + 1) % records;
    if (batch.labels[2 * record] == batch.labels[2 * other]) continue;  // It is the same candidate.
    const float* query = &vectors[2 * record * dim];
    const auto score_of = [&](size_t owner) {
      return std::inner_product(query, query + dim, &vectors[(2 * owner + 1) * dim], 0.0F);
    };
    const auto label = static_cast<float>(record % 2);
    const float score = (2 * label - 1) * (score_of(record) - score_of(other));
    Add(0, &score, &label, batch.weights[record], sums);
  }
}

void RunningScores::Add(size_t head, const float* scores, const float* labels, double weight,
                        std::span<double> sums) const {
  const Objective& objective = heads_[head].objective;
  const double loss = std::isnan(*labels) ? *labels : objective.Loss(scores, labels);
  if (!std::isfinite(loss)) return;
  const std::span<double> own = sums.subspan(starts_[head]);
  own[kRecords] += 1;
  own[kWeight] += weight;
  own[kLoss] += weight * loss;
  own[kSquaredLoss] += weight * loss * loss;
  own[kLabel] += weight * *labels;
  own[kSquaredLabel] += weight * *labels * *labels;
  const auto add = [&](double predicted, double observed, double share) {
    own[kPredicted] += share * predicted;
    own[kSquaredPredicted] += share * predicted * predicted;
    own[kObserved] += share * observed;
    own[kSquaredObserved] += share * observed * observed;
    own[kProduct] += share * predicted * observed;
    own[kAbsoluteError] += share * std::abs(predicted - observed);
  };

  if (objective.task == Objective::Task::kRegression) {
    for (size_t k = 0; k < objective.outputs; ++k)
      add(scores[k], labels[k], weight / static_cast<double>(objective.outputs));
  } else if (objective.task == Objective::Task::kMulticlass) {
    const auto likeliest =
        static_cast<float>(std::max_element(scores, scores + objective.outputs) - scores);
    add(std::exp(-objective.Loss(scores, &likeliest)), likeliest == *labels ? 1 : 0, weight);
  } else {
    add(1 / (1 + std::exp(-*scores)), *labels, weight);
    const auto bin = static_cast<size_t>(
        std::clamp((*scores - kLowestScore) * kBinsPerUnit, 0.0F, kScoreBins - 1.0F));
    own[kSums + 2 * bin] += weight * (1 - *labels);
    own[kSums + 2 * bin + 1] += weight * *labels;
  }
}

pb::Metrics RunningScores::MetricsOf(size_t head, std::span<const double> sums) const {
  const Objective& objective = heads_[head].objective;
  const std::span<const double> own = sums.subspan(starts_[head]);
  pb::Metrics metrics;
  if (own[kRecords] < 1 || own[kWeight] <= 0) return metrics;
  const auto mean = [&](Sum sum) { return std::max(0.0, own[sum] / own[kWeight]); };
  if (objective.task == Objective::Task::kRegression) {
    metrics.set_rmse(std::sqrt(2 * mean(kLoss) / static_cast<double>(objective.outputs)));
    metrics.set_mae(mean(kAbsoluteError));
    return metrics;
  }
  metrics.set_log_loss(mean(kLoss));
  if (objective.task == Objective::Task::kMulticlass) {
    metrics.set_accuracy(mean(kObserved));
    return metrics;
  }
  Ranking ranking;
  for (size_t bin = kScoreBins; bin-- > 0;)
    ranking.AddTied(own[kSums + 2 * bin + 1], own[kSums + 2 * bin]);
  if (ranking.positives() > 0) metrics.set_calibration(own[kPredicted] / ranking.positives());
  if (ranking.positives() <= 0 || ranking.negatives() <= 0) return metrics;
  metrics.set_auc(ranking.Auc());
  metrics.set_pr_auc(ranking.AveragePrecision());
  metrics.set_normalized_entropy(
      metrics.log_loss() /
      EntropyOf(ranking.positives() / (ranking.positives() + ranking.negatives())));
  return metrics;
}

void RunningScores::Describe(std::span<const double> sums, pb::StreamStatus& status) const {
  status.set_window_records(std::llround(RecordsIn(sums)));
  *status.mutable_metrics() = MetricsOf(0, sums);
  for (size_t head = 0; head < heads_.size() && !heads_[head].name.empty(); ++head)
    (*status.mutable_heads())[heads_[head].name] = MetricsOf(head, sums);
}

double EntropyOf(double share) {
  return -share * std::log(share) - (1 - share) * std::log1p(-share);
}

}  // namespace shoal
