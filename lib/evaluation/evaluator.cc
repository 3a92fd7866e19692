#include "lib/evaluation/evaluator.h"

#include <algorithm>
#include <cmath>

#include "lib/model/settings.h"

namespace shoal {
Evaluator::Evaluator(const EvaluatedModel& model)
    : model_(model),
      objective_(ObjectiveOf(model.spec, model.statistics)),
      sums_(model.spec, objective_),
      groups_(model.spec, objective_) {}

void Evaluator::Add(const Records& records, std::span<const float> scores) {
  const Batch batch = records.batch();
  const size_t labels_each = objective_.labels_each();
  for (size_t record = 0; record < records.size(); ++record) {
    const size_t width = scores.size() / records.size();
    const std::span<const float> own = scores.subspan(record * width, width);
    const std::span<const Key> tags = records.TagsOf(record);
    const float weight = model_.weighs_records ? batch.weights[record] : 1;
    if (model_.catalog != nullptr) {
      AddQuery(tags, own, weight);
      continue;
    }
    joint_.assign(own.begin(), own.end());
    MakeJoint(sums_.heads(), joint_);
    const std::span<const float> labels = batch.labels.subspan(record * labels_each, labels_each);
    sums_.AddScores(tags, joint_, labels, weight);
    if (model_.spec.evaluation().has_group_by()) groups_.Add(tags, joint_, labels, weight);
  }
}

void Evaluator::AddQuery(std::span<const Key> tags, std::span<const float> vectors, float weight) {
  dim_ = vectors.size() / 2;
  const float own_score = Compare(vectors.first(dim_), vectors)[0];
  are_vectors_finite_ = are_vectors_finite_ && std::isfinite(own_score);
  queries_.push_back({weight, model_.catalog->Find(tags[0]), own_score});
  query_vectors_.insert(query_vectors_.end(), vectors.data(), vectors.data() + dim_);
  query_tags_.insert(query_tags_.end(), tags.begin(), tags.end());
}

std::span<const float> Evaluator::Compare(std::span<const float> queries,
                                          std::span<const float> candidates) {
  const size_t count = candidates.size() / (2 * dim_);
  dots_.resize(queries.size() / dim_ * count);
  const Product product{.m = queries.size() / dim_,
                        .n = count,
                        .k = dim_,
                        .a = {queries.data(), dim_},
                        .b = {candidates.data() + dim_, 2 * dim_, /*transposed=*/true},
                        .c = dots_.data(),
                        .c_stride = count};
  scratch_.resize(std::max(scratch_.size(), ProductScratch(product)));
  model_.kernels.multiply(product, scratch_.data());
  return dots_;
}

// A tie counts against the query's own, or else a model that tells nothing apart would be perfect.
void Evaluator::CompareWithCandidates(size_t first, std::span<const float> scores) {
  constexpr size_t kQueriesAtOnce = 128;
  for (size_t begin = 0; begin < queries_.size(); begin += kQueriesAtOnce) {
    const size_t rows = std::min(kQueriesAtOnce, queries_.size() - begin);
    const std::span<const float> dots =
        Compare(std::span(query_vectors_).subspan(begin * dim_, rows * dim_), scores);
    const size_t count = dots.size() / rows;
    for (size_t row = 0; row < rows; ++row) {
      Query& query = queries_[begin + row];
      const float* const own_dots = &dots[row * count];
      query.beaten_by +=
          static_cast<int64_t>(model_.kernels.count_at_least(own_dots, count, query.own_score));
      const bool has_own =
          query.candidate && first <= *query.candidate && *query.candidate < first + count;
      if (has_own && own_dots[*query.candidate - first] >= query.own_score) --query.beaten_by;
    }
  }
}

// A candidate that training never saw cannot be retrieved.
void Evaluator::RankQueries() {
  for (size_t i = 0; i < queries_.size(); ++i) {
    const Query& query = queries_[i];
    const size_t tags = query_tags_.size() / queries_.size();
    sums_.AddRank(std::span(query_tags_).subspan(i * tags, tags),
                  query.candidate ? std::optional(query.beaten_by) : std::nullopt, query.weight);
  }
  queries_.clear();
  query_vectors_.clear();
  query_tags_.clear();
}

}  // namespace shoal
