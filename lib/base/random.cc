#include "lib/base/random.h"

#include <sys/random.h>

#include <bit>

#include "lib/base/status.h"

namespace shoal {

uint64_t Permute(uint64_t index, uint64_t size, uint64_t seed) {
  SHOAL_CHECK(index < size);
  // A Feistel network permutes a power of four; repeating it until the result fits permutes `size`.
  constexpr int kRounds = 6;
  const auto half_bits = (std::bit_width(size) + 1) / 2;
  const uint64_t mask = (uint64_t{1} << half_bits) - 1;
  do {
    uint64_t left = index >> half_bits;
    uint64_t right = index & mask;
    for (int round = 0; round < kRounds; ++round) {
      left = std::exchange(right, left ^ (SubSeed(seed, round, right) & mask));
    }
    index = left << half_bits | right;
  } while (index >= size);
  return index;
}

uint64_t Unguessable() {
  uint64_t value = 0;
  SHOAL_CHECK(getentropy(&value, sizeof value) == 0);
  return value;
}

}  // namespace shoal
