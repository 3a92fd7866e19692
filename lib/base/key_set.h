#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lib/base/ids.h"

namespace shoal {

// The distinct keys of a batch, grouped by partition. Reuse one to reuse its buffers.
class KeySet {
 public:
  void Build(std::span<const Key> uses, int partitions);

  // Within a partition, in order of first use.
  std::span<const Key> keys() const { return keys_; }

  // Where a partition's keys begin in keys(), and how many there are.
  uint32_t begin(int partition) const { return offsets_[partition]; }
  uint32_t count(int partition) const { return offsets_[partition + 1] - offsets_[partition]; }

  // For each use, the position of its key in keys().
  std::span<const uint32_t> positions() const { return positions_; }

 private:
  std::vector<Key> keys_;
  std::vector<uint32_t> offsets_;
  std::vector<uint32_t> positions_;
};

}  // namespace shoal
