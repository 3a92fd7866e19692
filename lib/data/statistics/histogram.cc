#include "lib/data/statistics/histogram.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "lib/data/statistics/ordered_bits.h"

namespace shoal {
namespace {

constexpr size_t kFewestBins = 1024;
constexpr size_t kBinsPerBucket = 8;

}  // namespace

void Histogram::Add(double number) {
  if (!std::isnan(number)) Count(OrderedBits(number), 1);
}

void Histogram::Merge(const pb::Histogram& other) {
  while (dropped_bits_ < other.dropped_bits()) DropOneBit();
  for (int i = 0; i < other.bins_size(); ++i)
    Count(other.bins(i) << other.dropped_bits(), other.counts(i));
}

void Histogram::Count(uint64_t bits, int64_t count) {
  counts_[bits >> dropped_bits_] += count;
  while (counts_.size() > std::max(kFewestBins, kBinsPerBucket * buckets_)) DropOneBit();
}

void Histogram::DropOneBit() {
  ++dropped_bits_;
  for (const auto& [bin, count] : std::exchange(counts_, {})) counts_[bin >> 1] += count;
}

pb::Histogram Histogram::ToProto() const {
  pb::Histogram histogram;
  histogram.set_dropped_bits(dropped_bits_);
  for (const auto& [bin, count] : std::map(counts_.begin(), counts_.end())) {
    histogram.add_bins(bin);
    histogram.add_counts(count);
  }
  return histogram;
}

std::vector<double> Histogram::Boundaries() const {
  const pb::Histogram sorted = ToProto();
  const int64_t total = std::reduce(sorted.counts().begin(), sorted.counts().end());
  std::vector<double> boundaries;
  int64_t below = 0;
  int64_t bucket = 0;
  for (int i = 0; i < sorted.bins_size(); below += sorted.counts(i++)) {
    if (below * buckets_ / total == bucket) continue;
    bucket = below * buckets_ / total;
    boundaries.push_back(FromOrderedBits(sorted.bins(i) << dropped_bits_));
  }
  return boundaries;
}

}  // namespace shoal
