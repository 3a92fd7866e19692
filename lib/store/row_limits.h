#pragma once

#include <bit>

#include "lib/rows/table.h"
#include "proto/spec.pb.h"

namespace shoal {

// Which rows a task's table admits and evicts. Each decision follows from one partition's contents
// and version alone, so it is the same wherever that partition is, and when it is replayed.
//
// Under eviction a row's last float holds the bits of the version that last trained it.
class RowLimits {
 public:
  // An id that waits for admission has a count, and then such a version.
  static constexpr size_t kCandidateFloats = 2;

  RowLimits(const pb::ModelSpec& model, int partitions);

  bool admits_all() const { return admission_.min_count() <= 1 && probability_ == 1; }
  bool evicts() const { return eviction_.has_idle_versions() || eviction_.has_max_rows(); }

  // Whether an id without a row gets one, now that the step to `version` has used it `uses` times.
  bool Admit(Key key, uint32_t uses, uint64_t seed, int64_t version, Table& candidates) const;

  // After the step to `version`.
  void Evict(int partition, int64_t version, Table& rows, Table& candidates) const;

  // Ages are differences, so they stay right when this wraps round.
  static float Stamp(int64_t version) {
    return std::bit_cast<float>(static_cast<uint32_t>(version));
  }
  static uint32_t AgeOf(float stamp, int64_t version) {
    return static_cast<uint32_t>(version) - std::bit_cast<uint32_t>(stamp);
  }

 private:
  void Trim(size_t most, int64_t version, Table& table) const;

  pb::AdmissionSpec admission_;
  double probability_;
  pb::EvictionSpec eviction_;
  int partitions_;
};

}  // namespace shoal
