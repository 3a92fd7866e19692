#pragma once

#include <cstdint>

#include "lib/base/ids.h"
#include "lib/base/random.h"

namespace shoal {

// Whether a key without a row gets one, when each of its `uses` in a step has `probability`. The
// draws depend only on the arguments, so a step that is replayed admits the same keys.
inline bool DrawAdmission(double probability, uint32_t uses, uint64_t seed, Key key, int64_t step) {
  Random random(SubSeed(seed, Purpose::kAdmission, key, step));
  while (uses-- > 0) {
    if (random.Uniform() < probability) return true;
  }
  return false;
}

}  // namespace shoal
