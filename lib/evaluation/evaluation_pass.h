#pragma once

#include <memory>
#include <vector>

#include "lib/evaluation/importance.h"

namespace shoal {

// Evaluates or explains some records, as a row of batches that the caller scores in order: the
// records, then for retrieval the catalog, and to explain them all that again for each feature.
// Pure.
class EvaluationPass {
 public:
  enum class Aim { kEvaluate, kExplain };

  EvaluationPass(const EvaluatedModel& model, Records records, TagNames names, Aim aim);

  size_t batches() const { return (1 + shuffled_.size()) * batches_in_round_; }
  void Fill(size_t number, Records& batch) const;

  // Taking the same one again does nothing. False if the scores are not finite.
  bool Take(size_t number, const Records& batch, std::span<const float> scores);

  // These two are for when all have been taken. The result has sums, or else importances.
  pb::EvaluationResult Result() const;
  const GroupScores& groups() const { return evaluator_->groups(); }

 private:
  void FinishRound(size_t round);

  const EvaluatedModel model_;
  const Records records_;
  const TagNames names_;
  const Aim aim_;
  const size_t batches_of_records_;
  const size_t batches_in_round_;
  std::vector<ShuffledFeature> shuffled_;
  std::vector<uint32_t> donors_;  // By record.

  size_t taken_ = 0;
  std::unique_ptr<Evaluator> evaluator_;
  pb::Evaluation plain_;
  std::vector<pb::Importance> importances_;
};

}  // namespace shoal
