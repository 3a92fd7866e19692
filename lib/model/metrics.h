#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "proto/model.pb.h"
#include "proto/status.pb.h"
#include "shoal/model.h"

namespace shoal {

// Gathers what metrics are computed from. The AUC comes from whole-number counts of scores rounded
// to 16 significant bits, so it does not depend on how the records were split up or ordered.
class Tally {
 public:
  explicit Tally(const Objective& objective) : objective_(objective) {}

  void Add(std::span<const float> scores, std::span<const float> labels);
  void Merge(const pb::Tally& other);
  pb::Tally ToProto() const;

  int64_t records() const { return records_; }
  bool finite() const;

  // Those that are undefined are left out.
  pb::Metrics Metrics() const;

 private:
  struct Counts {
    int64_t negatives = 0;
    int64_t positives = 0;
  };

  void AddCurves(pb::Metrics& metrics) const;

  Objective objective_;
  int64_t records_ = 0;
  double loss_ = 0;
  double absolute_error_ = 0;
  double predicted_positives_ = 0;
  int64_t correct_ = 0;
  absl::flat_hash_map<uint32_t, Counts> bins_;
};

// Such as "auc 0.7512, logLoss 0.4693".
std::string Describe(const pb::Metrics& metrics);

}  // namespace shoal
