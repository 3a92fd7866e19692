#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "proto/model.pb.h"
#include "proto/status.pb.h"
#include "shoal/model.h"

namespace shoal {

// Gathers what metrics are computed from. A record of weight 3 counts as three records, and one of
// weight 0 as none. The AUC comes from the weight at each score, rounded to 16 significant bits, so
// it does not depend on how the records were split up or ordered.
class Tally {
 public:
  explicit Tally(const Objective& objective);

  void Add(std::span<const float> scores, std::span<const float> labels,
           std::span<const float> weights = {});
  void Merge(const pb::Tally& other);
  pb::Tally ToProto() const;

  int64_t records() const { return records_; }
  double weight() const { return weight_; }
  bool finite() const;

  // Those that are undefined are left out.
  pb::Metrics Metrics() const;

  // For a binary task. It has no points without some weight.
  pb::CalibrationPlot PlotCalibration() const;

  // These two need some weight, and are as in pb::Evaluation.
  double ConstantLoss() const;
  double EffectiveRecords() const { return weight_ * weight_ / squared_weights_; }

 private:
  struct Counts {
    double negatives = 0;
    double positives = 0;
  };

  void AddRecord(std::span<const float> scores, const float* labels, double weight);
  // Takes in labels of that much weight, whose mean for each output is mean_of(output).
  template <typename MeanOf>
  void AddLabels(double weight, MeanOf mean_of);
  void AddCurves(pb::Metrics& metrics) const;

  Objective objective_;
  int64_t records_ = 0;
  double weight_ = 0;
  double squared_weights_ = 0;
  double loss_ = 0;
  double absolute_error_ = 0;
  double predicted_positives_ = 0;
  double correct_ = 0;
  std::vector<double> label_means_;  // By output. With several classes, each one's share.
  double squared_deviations_ = 0;    // Of the labels from those.
  absl::flat_hash_map<uint32_t, Counts> bins_;
};

// Such as "auc 0.7512, logLoss 0.4693".
std::string Describe(const pb::Metrics& metrics);

// The same, or with heads such as "buy: auc 0.8021; click: auc 0.7512".
std::string Describe(const pb::Evaluation& evaluation);

}  // namespace shoal
