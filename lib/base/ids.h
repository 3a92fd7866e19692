#pragma once

#include <cstdint>

#include "lib/base/random.h"
#include "shoal/model.h"

namespace shoal {

// A number that rises through the life of a job, whichever master draws it: the master's
// incarnation, then a counter. Ownerships, feeds, checkpoint attempts and assignments are serials.
using Serial = uint64_t;

inline constexpr int kSerialCounterBits = 36;

constexpr int64_t IncarnationOf(Serial serial) {
  return static_cast<int64_t>(serial >> kSerialCounterBits);
}

class SerialSource {
 public:
  explicit SerialSource(int64_t incarnation)
      : last_(static_cast<Serial>(incarnation) << kSerialCounterBits) {}

  Serial Next() { return ++last_; }

 private:
  Serial last_;
};

// One process among a job's members. Never 0.
using MemberId = uint64_t;

// Uses the high half of the mixed key, which leaves the low half to the hash tables.
constexpr int PartitionOf(Key key, int partitions) {
  return static_cast<int>(((Mix(key) >> 32) * static_cast<uint64_t>(partitions)) >> 32);
}

}  // namespace shoal
