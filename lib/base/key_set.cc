#include "lib/base/key_set.h"

#include <bit>
#include <numeric>
#include <utility>

namespace shoal {
namespace {

// An arrival is a distinct key's number in order of first use, from 1.
struct Scratch {
  std::vector<Key> key_by_arrival;
  std::vector<uint32_t> place_by_arrival;
};

// Gives each use its key's arrival, and returns how many keys there are. With a narrow Arrival the
// hash table takes less of the cache.
template <typename Arrival>
uint32_t NumberKeys(std::span<const Key> uses, Key* key_by_arrival, uint32_t* arrival_by_use) {
  thread_local std::vector<Arrival> table;
  const size_t capacity = std::bit_ceil(2 * uses.size() + 2);
  const int shift = std::countl_zero(capacity - 1);
  table.assign(capacity, 0);
  Arrival* const arrival_by_hash = table.data();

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
    arrival_by_use[i] = known + is_new * arrivals;
    arrival_by_hash[slot] = static_cast<Arrival>(arrival_by_use[i]);
  }
  return arrivals;
}

}  // namespace

void KeySet::Build(std::span<const Key> uses, int partitions) {
  // A thread's sets take turns with it, so that it stays in the cache.
  thread_local Scratch kept;
  Scratch scratch = std::move(kept);
  auto& [key_by_arrival, place_by_arrival] = scratch;
  key_by_arrival.resize(uses.size() + 1);
  positions_.resize(uses.size());
  const uint32_t arrivals =
      (uses.size() <= UINT16_MAX
           ? NumberKeys<uint16_t>
           : NumberKeys<uint32_t>)(uses, key_by_arrival.data(), positions_.data());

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
