#include "lib/data/statistics/outliers.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace shoal {
namespace {

using Bins = std::vector<Spread::Bin>;

struct Range {
  double width() const { return high - low; }

  double low;
  double high;
};

// Far from 0 the bins are wide, so a common value shares its own with a few strays. They widen it
// far more than its deviation would.
bool IsNearlyOneValue(const Spread::Bin& bin) {
  constexpr double kLeastDeviationsInWidth = 25;
  return bin.lowest == bin.highest ||
         bin.highest - bin.lowest > kLeastDeviationsInWidth * bin.moments.deviation();
}

// A value that most records have, such as 0, says nothing of how far the others stray. So ranks
// count only the others, and every range includes it.
class Ranks {
 public:
  explicit Ranks(Bins bins) : others_(std::move(bins)) {
    for (const Spread::Bin& bin : others_) count_ += bin.moments.count;
    const auto usual = std::ranges::find_if(others_, [&](const Spread::Bin& bin) {
      return 2 * bin.moments.count > count_ && IsNearlyOneValue(bin);
    });
    if (usual == others_.end() || others_.size() == 1) return;
    usual_ = {usual->lowest, usual->highest};
    count_ -= usual->moments.count;
    others_.erase(usual);
  }

  int64_t count() const { return count_; }

  // What is left without so many numbers at each end, in whole bins.
  Range Without(int64_t tail) const {
    return {std::min(usual_.low, At(tail).lowest),
            std::max(usual_.high, At(count_ - 1 - tail).highest)};
  }

 private:
  const Spread::Bin& At(int64_t rank) const {
    auto bin = others_.begin();
    for (; rank >= bin->moments.count; ++bin) rank -= bin->moments.count;
    return *bin;
  }

  Bins others_;
  int64_t count_ = 0;
  Range usual_ = {HUGE_VAL, -HUGE_VAL};
};

// How high the numbers go, up to `limit`, with no gap of more than `widest_gap` times their width.
double Reach(const Bins& bins, Range range, double widest_gap, double limit) {
  for (const Spread::Bin& bin : bins) {
    if (bin.lowest > std::min(limit, range.high + widest_gap * range.width())) break;
    range.high = std::max(range.high, bin.highest);
  }
  return range.high;
}

double HighestOfBulk(const Bins& bins, const Range& core, double widest_gap) {
  const double reach = Reach(bins, core, widest_gap, HUGE_VAL);
  if (reach <= core.high + std::pow(widest_gap, 3) * core.width()) return reach;
  // No tail of the core's kind goes that far. These are outliers of all sizes, which leave no gap.
  return Reach(bins, core, widest_gap, core.high + widest_gap * core.width());
}

Bins Mirrored(Bins bins) {
  std::ranges::reverse(bins);
  for (Spread::Bin& bin : bins) bin = {-bin.highest, -bin.lowest, {}};
  return bins;
}

Range RangeOfBulk(const Bins& bins, double outlying_share) {
  // Small data may have this many outliers too, if they are at most a tenth of it.
  constexpr int64_t kFew = 5;
  constexpr double kGapInLightTails = 4;
  constexpr double kGapInHeavyTails = 20;
  const Ranks ranks(bins);
  const auto share = static_cast<int64_t>(outlying_share * static_cast<double>(ranks.count()));
  const Range core = ranks.Without(std::max(share, std::min(kFew, ranks.count() / 10)));
  if (core.width() == 0) return core;
  // The further the core reaches past the quartiles, the wider are the gaps that come by chance.
  const double heaviness = core.width() / ranks.Without(ranks.count() / 4).width();
  const double widest_gap = std::clamp(heaviness, kGapInLightTails, kGapInHeavyTails);
  return {-HighestOfBulk(Mirrored(bins), {-core.high, -core.low}, widest_gap),
          HighestOfBulk(bins, core, widest_gap)};
}

}  // namespace

Bulk BulkOf(const Spread& spread, double outlying_share) {
  // Later data may go this many times the bulk's width beyond it.
  constexpr double kRoom = 10;
  const Bins bins = spread.Bins();
  const Range range = RangeOfBulk(bins, outlying_share);
  Range fences = {range.low - kRoom * range.width(), range.high + kRoom * range.width()};
  Bulk bulk;
  for (const Spread::Bin& bin : bins) {
    if (bin.highest < range.low) {
      fences.low = std::max(fences.low, (bin.highest + range.low) / 2);
    } else if (bin.lowest > range.high) {
      fences.high = std::min(fences.high, (bin.lowest + range.high) / 2);
    } else {
      bulk.moments.Merge(bin.moments);
    }
  }
  bulk.has_outliers = bulk.moments.count < spread.Count();
  bulk.bounds.set_low_fence(fences.low);
  bulk.bounds.set_high_fence(fences.high);
  // Outliers may mean something, so they stay apart from the bulk. Any further out, those that mean
  // nothing would sway a weight.
  const double deviation = bulk.moments.deviation();
  const double margin = deviation > 0 ? 2 * RoundedFor(deviation, deviation) : 0;
  bulk.bounds.set_lowest(range.low - (bins.front().lowest < range.low ? margin : 0));
  bulk.bounds.set_highest(range.high + (bins.back().highest > range.high ? margin : 0));
  return bulk;
}

}  // namespace shoal
