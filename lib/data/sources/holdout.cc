#include "lib/data/sources/holdout.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "lib/base/random.h"

namespace shoal {

Holdout::Holdout(const pb::JobSpec& spec)
    : share_(static_cast<uint64_t>(std::ceil(spec.data().eval_fraction() * 0x1p32))),
      seed_(SubSeed(spec.training().seed(), Purpose::kHoldout)) {}

int64_t Holdout::HeldBefore(int64_t ordinal) const {
  if (share_ == 0) return 0;
  const auto begin_of = [&](__int128_t stretch) { return ((stretch << 32) + share_ - 1) / share_; };
  const __int128_t stretch = (static_cast<__int128_t>(ordinal) * share_) >> 32;
  const __int128_t begin = begin_of(stretch);
  const __int128_t held =
      begin + Random(SubSeed(seed_, stretch)).Below(begin_of(stretch + 1) - begin);
  return static_cast<int64_t>(stretch) + (held < ordinal ? 1 : 0);
}

int64_t Holdout::AfterKept(int64_t kept, int64_t records) const {
  if (share_ == 0) return kept;
  const auto ordinals = std::views::iota(kept, records + 1);
  return *std::ranges::partition_point(
      ordinals, [&](int64_t ordinal) { return ordinal - HeldBefore(ordinal) < kept; });
}

}  // namespace shoal
