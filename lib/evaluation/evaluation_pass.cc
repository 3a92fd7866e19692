#include "lib/evaluation/evaluation_pass.h"

#include <algorithm>
#include <numeric>

#include "lib/base/random.h"

namespace shoal {
namespace {

// A score does not depend on its batch, so evaluation is free to take large ones.
constexpr size_t kEvaluationBatch = 1024;

size_t BatchesFor(size_t records) { return (records + kEvaluationBatch - 1) / kEvaluationBatch; }

}  // namespace

EvaluationPass::EvaluationPass(const EvaluatedModel& model, Records records, TagNames names,
                               Aim aim)
    : model_(model),
      records_(model.catalog != nullptr ? model.catalog->Describe(records) : std::move(records)),
      names_(std::move(names)),
      aim_(aim),
      batches_of_records_(std::max<size_t>(1, BatchesFor(records_.size()))),
      batches_in_round_(batches_of_records_ +
                        (model.catalog != nullptr ? BatchesFor(model.catalog->size()) : 0)),
      evaluator_(std::make_unique<Evaluator>(model)) {
  if (aim != Aim::kExplain) return;
  shuffled_ = FeaturesToShuffle(model);
  donors_.resize(records_.size());
  std::iota(donors_.begin(), donors_.end(), 0);
  Random(SubSeed(model.spec.training().seed(), Purpose::kImportance)).Shuffle(std::span(donors_));
}

void EvaluationPass::Fill(size_t number, Records& batch) const {
  const size_t round = number / batches_in_round_;
  number %= batches_in_round_;
  if (number >= batches_of_records_)
    return model_.catalog->Fill((number - batches_of_records_) * kEvaluationBatch, kEvaluationBatch,
                                batch);
  batch.Clear();
  const size_t end = std::min(records_.size(), (number + 1) * kEvaluationBatch);
  for (size_t record = number * kEvaluationBatch; record < end; ++record) {
    round == 0 ? batch.AddFrom(records_, record)
               : shuffled_[round - 1].AddMixed(records_, record, donors_[record], batch);
  }
}

bool EvaluationPass::Take(size_t number, const Records& batch, std::span<const float> scores) {
  if (number < taken_) return true;
  taken_ = number + 1;
  if (const size_t in_round = number % batches_in_round_; in_round < batches_of_records_) {
    evaluator_->Add(batch, scores);
  } else {
    evaluator_->CompareWithCandidates((in_round - batches_of_records_) * kEvaluationBatch, scores);
  }
  if (!evaluator_->finite()) return false;
  if (taken_ % batches_in_round_ == 0) FinishRound(number / batches_in_round_);
  return true;
}

void EvaluationPass::FinishRound(size_t round) {
  evaluator_->RankQueries();
  evaluator_->sums().Name(names_);
  if (aim_ == Aim::kEvaluate) return;
  evaluator_->groups().AddTo(evaluator_->sums());
  const pb::Evaluation evaluation = evaluator_->sums().Report();
  evaluator_ = std::make_unique<Evaluator>(model_);
  if (round == 0) {
    plain_ = evaluation;
    return;
  }
  importances_.push_back(ImportanceOf(model_.spec, shuffled_[round - 1].name, plain_, evaluation));
  std::ranges::stable_sort(importances_, std::greater(), &pb::Importance::importance);
}

pb::EvaluationResult EvaluationPass::Result() const {
  pb::EvaluationResult result;
  if (aim_ == Aim::kEvaluate) evaluator_->sums().WriteTo(result);
  result.mutable_importances()->Add(importances_.begin(), importances_.end());
  return result;
}

}  // namespace shoal
