#pragma once

#include <cstddef>
#include <memory>

namespace shoal {

struct ReleaseSlab {
  void operator()(float* slab) const;
  size_t bytes = 0;
};
using Slab = std::unique_ptr<float[], ReleaseSlab>;

// Uninitialized memory for rows. The slabs of all tables are cut from common huge pages, because
// rows are read at random, and on small pages nearly every read would also miss the TLB.
// Thread-safe.
Slab NewSlab(size_t floats);

}  // namespace shoal
