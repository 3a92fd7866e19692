#include "lib/model/layers/pairs.h"

namespace shoal {
namespace {

// Calls visit(record, offset of the row, weight) for each term.
template <typename Visit>
void ForEachTerm(const Pairs::Terms& terms, size_t records, Visit visit) {
  for (size_t record = 0, term = 0; record < records && terms.features > 0; ++record) {
    const size_t features = (record + 1) * terms.features;
    for (; term < (terms.ends.empty() ? features : terms.ends[features - 1]); ++term)
      visit(record, terms.positions[term] * terms.width,
            terms.weights.empty() ? 1 : terms.weights[term]);
  }
}

}  // namespace

void Pairs::AddScores(const float* weights, const Terms& terms, std::span<float> scores) {
  const size_t records = scores.size() / outputs_;
  sums_.assign(records * dim_, 0);
  products_.assign(records * dim_, 0);
  ForEachTerm(terms, records, [&](size_t record, size_t row, float weight) {
    for (size_t i = 0; i < dim_; ++i) {
      const float value = weight * terms.rows[row + i];
      products_[record * dim_ + i] += value * sums_[record * dim_ + i];
      sums_[record * dim_ + i] += value;
    }
  });
  mix_.AddScores(weights, products_.data(), scores);
}

void Pairs::Backward(const float* weights, const Terms& terms,
                     std::span<const float> score_gradients, float* gradients,
                     float* row_gradients) {
  mix_.Backward(weights, score_gradients, gradients, products_.data(), dim_);
  ForEachTerm(terms, score_gradients.size() / outputs_,
              [&](size_t record, size_t row, float weight) {
                for (size_t i = 0; i < dim_; ++i) {
                  const float others = sums_[record * dim_ + i] - weight * terms.rows[row + i];
                  row_gradients[row + i] += weight * products_[record * dim_ + i] * others;
                }
              });
}

}  // namespace shoal
