#pragma once

#include <map>
#include <span>
#include <vector>

#include "lib/base/key_set.h"
#include "lib/model/kernels/kernels.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// The gradients of a step's lanes for one table, added up key by key in lane order. Reuse one to
// reuse its buffers.
class StepSums {
 public:
  void Sum(const Kernels& kernels, const std::map<int, pb::StagedLane>& lanes, int table,
           size_t width);
  void Divide(size_t divisor);

  std::span<const Key> keys() const { return keys_.keys(); }
  std::span<const float> values() const { return values_; }
  std::span<const uint32_t> uses() const { return uses_; }

 private:
  std::vector<Key> of_all_lanes_;
  KeySet keys_;
  std::vector<float> values_;
  std::vector<uint32_t> uses_;
};

}  // namespace shoal
