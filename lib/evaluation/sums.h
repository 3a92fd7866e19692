#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "lib/data/decoding/raw_batch.h"
#include "lib/model/heads.h"
#include "lib/model/metrics.h"
#include "proto/evaluation.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// All that an evaluation's metrics come from: sums for each head, over all records and over each
// segment. Sums of any parts of the records can be merged.
class EvaluationSums {
 public:
  // Stands for all records, where a position in spec.evaluation.segments is wanted.
  static constexpr int kAll = -1;

  EvaluationSums(const pb::JobSpec& spec, const Objective& objective);

  const std::vector<HeadView>& heads() const { return heads_; }
  const std::vector<int>& cutoffs() const { return cutoffs_; }

  // One record, with its tags. A head's score must be that of its prediction, whatever it is given.
  void AddScores(std::span<const Key> tags, std::span<const float> scores,
                 std::span<const float> labels, float weight);
  // For retrieval: how many candidates come before the record's own, unless it is none of them.
  void AddRank(std::span<const Key> tags, std::optional<int64_t> rank, float weight);
  // To add a group's metrics to.
  pb::RankSums& RanksOf(int column, Key segment, size_t head);

  void Name(const TagNames& names);

  void Merge(const pb::EvaluationResult& other);
  void WriteTo(pb::EvaluationResult& result) const;

  int64_t records() const { return all().records; }
  bool has_weight() const;
  bool finite() const;
  // An error if a column has too many values.
  absl::Status CheckSegments() const;

  // All but its epoch, its version and the importances. Metrics that are undefined are left out.
  pb::Evaluation Report() const;

 private:
  struct Slice {
    std::string value;
    int64_t records = 0;
    std::vector<Tally> tallies;
    std::vector<pb::RankSums> ranks;
  };

  const Slice& all() const { return slices_.begin()->second; }
  Slice& SliceOf(int column, Key segment);
  template <typename Visit>
  void CountInSlices(std::span<const Key> tags, Visit visit);
  pb::Metrics MetricsOf(const Slice& slice, size_t head) const;
  // `Described` is an Evaluation or a Segment.
  template <typename Described>
  void Describe(const Slice& slice, Described& report) const;

  std::vector<HeadView> heads_;
  std::vector<int> cutoffs_;
  std::vector<std::string> segments_;
  bool is_retrieval_;
  std::map<std::pair<int, Key>, Slice> slices_;
};

// What a list's item at this place, from 0, counts for in NDCG.
double DiscountAt(int64_t place);

}  // namespace shoal
