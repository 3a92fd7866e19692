#include "lib/base/key_set.h"

#include <bit>
#include <numeric>
#include <utility>

namespace shoal {
namespace {

// An arrival is a distinct key's number in order of first use, from 1.
struct Scratch {
  std::vector<uint32_t> arrival_by_hash;
  std::vector<Key> key_by_arrival;
  std::vector<uint32_t> place_by_arrival;
};

}  // namespace

void KeySet::Build(std::span<const Key> uses, int partitions) {
  // A thread's sets take turns with it, so that it stays in the cache.
  thread_local Scratch kept;
  Scratch scratch = std::move(kept);
  auto& [arrival_by_hash, key_by_arrival, place_by_arrival] = scratch;
  const size_t capacity = std::bit_ceil(2 * uses.size() + 2);
  const int shift = std::countl_zero(capacity - 1);
  arrival_by_hash.assign(capacity, 0);
  key_by_arrival.resize(uses.size() + 1);
  positions_.resize(uses.size());

  // Whether a key is new is a coin toss to the branch predictor, so this loop does not branch on
  // it: arrival 0 stands for an empty slot, and always holds the key that is being sought.
  uint32_t arrivals = 0;
  for (size_t i = 0; i < uses.size(); ++i) {
    const Key key = key_by_arrival[0] = key_by_arrival[arrivals + 1] = uses[i];
    size_t slot = (key * kGoldenGamma) >> shift;
    while (key_by_arrival[arrival_by_hash[slot]] != key) slot = (slot + 1) & (capacity - 1);
    const uint32_t known = arrival_by_hash[slot];
    const uint32_t is_new = known == 0 ? 1 : 0;
    arrivals += is_new;
    positions_[i] = arrival_by_hash[slot] = known + is_new * arrivals;
  }

  // A counting sort by partition.
  offsets_.assign(partitions + 2, 0);
  place_by_arrival.resize(arrivals + 1);
  for (uint32_t arrival = 1; arrival <= arrivals; ++arrival) {
    place_by_arrival[arrival] = PartitionOf(key_by_arrival[arrival], partitions);
    ++offsets_[place_by_arrival[arrival] + 2];
  }
  std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
  keys_.resize(arrivals);
  for (uint32_t arrival = 1; arrival <= arrivals; ++arrival) {
    uint32_t& place = place_by_arrival[arrival];
    place = offsets_[place + 1]++;
    keys_[place] = key_by_arrival[arrival];
  }
  for (uint32_t& position : positions_) position = place_by_arrival[position];
  kept = std::move(scratch);
}

}  // namespace shoal
