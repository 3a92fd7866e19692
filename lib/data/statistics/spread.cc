#include "lib/data/statistics/spread.h"

namespace shoal {

void Spread::Bin::Merge(const Bin& other) {
  lowest = std::min(lowest, other.lowest);
  highest = std::max(highest, other.highest);
  moments.Merge(other.moments);
}

void Spread::Add(double number, int64_t times) {
  if (times == 0) return;
  Put({number, number, {times, number, 0}});
  Coarsen(dropped_bits_);
}

void Spread::Merge(const pb::Spread& other) {
  Coarsen(std::max(dropped_bits_, other.dropped_bits()));
  for (int i = 0; i < other.counts_size(); ++i) {
    Put({other.lowest(i),
         other.highest(i),
         {other.counts(i), other.means(i), other.squared_deviations(i)}});
  }
  Coarsen(dropped_bits_);
}

pb::Spread Spread::ToProto() const {
  pb::Spread spread;
  spread.set_dropped_bits(dropped_bits_);
  for (const auto& [lowest, highest, moments] : Bins()) {
    spread.add_counts(moments.count);
    spread.add_lowest(lowest);
    spread.add_highest(highest);
    spread.add_means(moments.mean);
    spread.add_squared_deviations(moments.squared_deviations);
  }
  return spread;
}

int64_t Spread::Count() const {
  int64_t count = 0;
  for (const auto& [bits, bin] : bins_) count += bin.moments.count;
  return count;
}

std::vector<Spread::Bin> Spread::Bins() const {
  std::vector<Bin> bins;
  bins.reserve(bins_.size());
  for (const auto& [bits, bin] : bins_) bins.push_back(bin);
  std::ranges::sort(bins, {}, &Bin::lowest);
  return bins;
}

void Spread::Put(const Bin& bin) {
  const auto [place, is_new] = bins_.try_emplace(OrderedBits(bin.lowest) >> dropped_bits_, bin);
  if (!is_new) place->second.Merge(bin);
}

void Spread::Coarsen(int dropped_bits) {
  if (dropped_bits == dropped_bits_ && std::ssize(bins_) <= most_bins_) return;
  // In order, because the map's own differs between processes, and sums would too.
  const std::vector<Bin> bins = Bins();
  const auto bins_needed = [&] {
    int count = 1;
    for (size_t i = 1; i < bins.size(); ++i) {
      const uint64_t differing = OrderedBits(bins[i - 1].lowest) ^ OrderedBits(bins[i].lowest);
      count += (differing >> dropped_bits_) != 0 ? 1 : 0;
    }
    return count;
  };
  dropped_bits_ = dropped_bits;
  while (bins_needed() > most_bins_) ++dropped_bits_;
  bins_.clear();
  for (const Bin& bin : bins) Put(bin);
}

}  // namespace shoal
