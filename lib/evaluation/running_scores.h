#pragma once

#include <span>
#include <vector>

#include "lib/model/heads.h"
#include "proto/status.pb.h"

namespace shoal {

// How well a stream's batches were predicted before they were learned, as a list of plain sums.
// Each push carries its batch's, and partition 0 adds them up beside its ledger. So every record
// counts once here too, a checkpoint has the sums of just what it holds, and the difference of two
// lists is of the records in between.
//
// The list has the records' count, and then for each head its Sum entries and, if it is binary, a
// histogram of scores. Retrieval counts as one binary head: whether a query scores its own
// candidate above another record's.
class RunningScores {
 public:
  // All but the first go by the records' weights. For several classes, the prediction is the
  // likeliest one's chance, and the label is whether it was right.
  enum Sum {
    kRecords,
    kWeight,
    kLoss,
    kSquaredLoss,
    kPredicted,
    kSquaredPredicted,
    kObserved,
    kSquaredObserved,
    kProduct,  // Of the prediction and the label.
    kAbsoluteError,
    kLabel,  // The label itself, which for several classes is its number.
    kSquaredLabel,
    kSums
  };

  explicit RunningScores(const Objective& objective);

  const std::vector<HeadView>& heads() const { return heads_; }
  size_t size() const { return starts_.back(); }

  // Replaces `sums` with those of one batch. `scores` are as Model::Score() gives them.
  void Measure(const Batch& batch, std::span<const float> scores, std::vector<double>& sums) const;

  // These take a list of size().
  static double RecordsIn(std::span<const double> sums) { return sums.empty() ? 0 : sums[0]; }
  std::span<const double> SumsOf(size_t head, std::span<const double> sums) const {
    return sums.subspan(starts_[head], kSums);
  }
  // Sets the metrics, and the size of their window.
  void Describe(std::span<const double> sums, pb::StreamStatus& status) const;

 private:
  void AddPairs(const Batch& batch, std::span<const float> vectors, std::span<double> sums) const;
  void Add(size_t head, const float* scores, const float* labels, double weight,
           std::span<double> sums) const;
  pb::Metrics MetricsOf(size_t head, std::span<const double> sums) const;

  bool is_retrieval_;
  std::vector<HeadView> heads_;
  std::vector<size_t> starts_;  // Of each head's sums, and then the size.
};

// The log loss of always predicting `share`, where that is the labels' mean.
double EntropyOf(double share);

}  // namespace shoal
