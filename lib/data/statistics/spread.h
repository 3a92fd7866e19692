#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "lib/data/statistics/moments.h"
#include "lib/data/statistics/ordered_bits.h"
#include "proto/data.pb.h"

namespace shoal {

// Sums numbers up in a few bins, so that outliers can be found and left out afterwards. A bin holds
// the numbers that share their leading bits, of which it keeps as many as its size allows. So the
// bins are the same however the numbers are ordered, split and merged.
class Spread {
 public:
  struct Bin {
    void Merge(const Bin& other);

    double lowest;
    double highest;
    Moments moments;
  };

  // Spreads that are merged must be of one size.
  explicit Spread(int most_bins = 100) : most_bins_(most_bins) {}

  bool empty() const { return bins_.empty(); }

  // NaN is passed over.
  void Add(double number) {
    if (std::isnan(number)) return;
    const auto found = bins_.find(OrderedBits(number) >> dropped_bits_);
    if (found == bins_.end()) return Add(number, 1);
    Bin& bin = found->second;
    bin.lowest = std::min(bin.lowest, number);
    bin.highest = std::max(bin.highest, number);
    bin.moments.Add(number);
  }
  void Add(double number, int64_t times);
  void Prefetch(double number) const { bins_.prefetch(OrderedBits(number) >> dropped_bits_); }

  void Merge(const pb::Spread& other);
  pb::Spread ToProto() const;

  int64_t Count() const;
  // Rising, and none is empty.
  std::vector<Bin> Bins() const;

 private:
  void Put(const Bin& bin);
  // Drops at least so many bits, and as many more as it takes for the bins to fit.
  void Coarsen(int dropped_bits);

  int most_bins_;
  int dropped_bits_ = 0;
  absl::flat_hash_map<uint64_t, Bin> bins_;
};

}  // namespace shoal
