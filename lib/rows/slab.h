#pragma once

#include <cstddef>
#include <memory>

namespace shoal {

// The two uses have separate pools. An index is freed each time that it grows, and the pages that
// it gives back would break up the huge pages under the rows.
enum class SlabUse { kRows, kIndex };

struct ReleaseSlab {
  void operator()(float* slab) const;
  size_t bytes = 0;
  SlabUse use = SlabUse::kRows;
};
using Slab = std::unique_ptr<float[], ReleaseSlab>;

// Uninitialized memory for a table. The slabs of all tables are cut from common huge pages, because
// they are read at random, and on small pages nearly every read would also miss the TLB.
// Thread-safe.
Slab NewSlab(size_t floats, SlabUse use);

}  // namespace shoal
