#include "lib/data/key_set.h"

#include <bit>
#include <numeric>

namespace shoal {

void KeySet::Build(std::span<const Key> uses, int partitions) {
  const size_t capacity = std::bit_ceil(2 * uses.size() + 2);
  const int shift = std::countl_zero(capacity - 1);
  arrival_by_hash_.assign(capacity, 0);
  key_by_arrival_.resize(uses.size() + 1);
  positions_.resize(uses.size());

  // Whether a key is new is a coin toss to the branch predictor, so this loop does not branch on
  // it: arrival 0 stands for an empty slot, and always holds the key that is being sought.
  uint32_t arrivals = 0;
  for (size_t i = 0; i < uses.size(); ++i) {
    const Key key = key_by_arrival_[0] = key_by_arrival_[arrivals + 1] = uses[i];
    size_t slot = (key * kGoldenGamma) >> shift;
    while (key_by_arrival_[arrival_by_hash_[slot]] != key) slot = (slot + 1) & (capacity - 1);
    const uint32_t known = arrival_by_hash_[slot];
    const uint32_t is_new = known == 0 ? 1 : 0;
    arrivals += is_new;
    positions_[i] = arrival_by_hash_[slot] = known + is_new * arrivals;
  }

  // A counting sort by partition.
  offsets_.assign(partitions + 2, 0);
  place_by_arrival_.resize(arrivals + 1);
  for (uint32_t arrival = 1; arrival <= arrivals; ++arrival) {
    place_by_arrival_[arrival] = PartitionOf(key_by_arrival_[arrival], partitions);
    ++offsets_[place_by_arrival_[arrival] + 2];
  }
  std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
  keys_.resize(arrivals);
  for (uint32_t arrival = 1; arrival <= arrivals; ++arrival) {
    uint32_t& place = place_by_arrival_[arrival];
    place = offsets_[place + 1]++;
    keys_[place] = key_by_arrival_[arrival];
  }
  for (uint32_t& position : positions_) position = place_by_arrival_[position];
}

}  // namespace shoal
