#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lib/evaluation/group_scores.h"
#include "lib/model/catalog.h"
#include "lib/model/kernels/kernels.h"

namespace shoal {

// What is being evaluated. All of it must outlive whatever is given this.
struct EvaluatedModel {
  const pb::JobSpec& spec;
  const pb::Statistics& statistics;
  const Kernels& kernels;
  const Catalog* catalog = nullptr;  // For retrieval.
  bool weighs_records = true;
};

// Turns records and what a model has made of them into sums, and keeps their groups' scores.
//
// For retrieval the queries wait. Once all of the catalog has been compared with them, they are
// ranked, and more can follow.
class Evaluator {
 public:
  explicit Evaluator(const EvaluatedModel& model);

  // `scores` are as Model::Score() gives them.
  void Add(const Records& records, std::span<const float> scores);

  size_t waiting_queries() const { return queries_.size(); }
  // `scores` are those of Catalog::Fill() from `first`.
  void CompareWithCandidates(size_t first, std::span<const float> scores);
  void RankQueries();

  bool finite() const { return are_vectors_finite_ && sums_.finite(); }
  EvaluationSums& sums() { return sums_; }
  GroupScores& groups() { return groups_; }

 private:
  struct Query {
    float weight;
    std::optional<size_t> candidate;  // Its own, in the catalog.
    float own_score;
    int64_t beaten_by = 0;
  };

  void AddQuery(std::span<const Key> tags, std::span<const float> vectors, float weight);
  // The dot product of each query with each candidate. `candidates` are a model's pairs of vectors.
  std::span<const float> Compare(std::span<const float> queries, std::span<const float> candidates);

  const EvaluatedModel model_;
  const Objective objective_;
  EvaluationSums sums_;
  GroupScores groups_;
  std::vector<float> joint_;

  bool are_vectors_finite_ = true;
  size_t dim_ = 0;
  std::vector<Query> queries_;
  std::vector<float> query_vectors_;
  std::vector<Key> query_tags_;
  std::vector<float> dots_;
  std::vector<float> scratch_;
};

}  // namespace shoal
