#pragma once

#include <cstdint>

#include "proto/spec.pb.h"

namespace shoal {

// Picks the records that `evalFraction` holds out: one, by seed, from each stretch of 1 / fraction
// records. So the share is exact, even in sorted data, and can be counted without reading.
class Holdout {
 public:
  explicit Holdout(const pb::JobSpec& spec);

  bool Holds(int64_t ordinal) const { return HeldBefore(ordinal + 1) > HeldBefore(ordinal); }
  int64_t HeldBefore(int64_t ordinal) const;

  // The first ordinal that has `kept` records before it which are not held out.
  int64_t AfterKept(int64_t kept, int64_t records) const;

 private:
  uint64_t share_;  // In units of 2^-32, so that no rounding depends on the machine.
  uint64_t seed_;
};

}  // namespace shoal
