#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "lib/evaluation/sums.h"

namespace shoal {

// Records as the metrics of groups need them: their tags, their weight, and each head's score and
// label. Those metrics are no sums over records, so these are kept until a group is whole.
class GroupScores {
 public:
  GroupScores(const pb::JobSpec& spec, const Objective& objective);

  size_t size() const { return words_.size() / stride_; }
  void Clear() { words_.clear(); }

  // As in EvaluationSums. A record without a group or without weight is left out.
  void Add(std::span<const Key> tags, std::span<const float> scores, std::span<const float> labels,
           float weight);

  // The records by rising group, and otherwise as they came.
  std::vector<uint32_t> Order() const;
  Key GroupOf(size_t record) const { return words_[record * stride_]; }

  // These two go to and from a file.
  std::string_view BytesOf(size_t record) const;
  void Append(std::string_view records);

  // Adds each group's metrics: over all its records, and over those in each segment.
  void AddTo(EvaluationSums& sums) const;

 private:
  struct Item {
    float score;
    float label;
    float weight;
  };

  void AddGroup(std::span<const uint32_t> records, int column, Key segment, EvaluationSums& sums,
                std::vector<Item>& items) const;
  static void AddAuc(std::span<const Item> items, pb::RankSums& ranks);
  static void AddNdcg(std::span<Item> items, std::span<const int> cutoffs, pb::RankSums& ranks);

  std::vector<HeadView> heads_;
  size_t tags_;
  size_t stride_;
  std::vector<uint64_t> words_;
};

}  // namespace shoal
