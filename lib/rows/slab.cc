#include "lib/rows/slab.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <new>
#include <span>
#include <utility>

#include "lib/base/mutex.h"

namespace shoal {
namespace {

class SlabPool {
 public:
  static SlabPool& For(SlabUse use) {
    static auto& pools = *new std::array<SlabPool, 2>;  // Outlive every table.
    return pools[static_cast<size_t>(use)];
  }

  void* Take(size_t bytes) {
    const MutexLock lock(mutex_);
    if (auto released = released_.extract(bytes)) return released.mapped();
    if (unused_.size() < bytes) {
      const size_t size = std::max(bytes, kRegionBytes);
      void* region =
          mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (region == MAP_FAILED) {  // It fails as `new` does.
        if (const std::new_handler handler = std::get_new_handler()) handler();
        throw std::bad_alloc();
      }
      madvise(region, size, MADV_HUGEPAGE);
      unused_ = {static_cast<char*>(region), size};
    }
    return std::exchange(unused_, unused_.subspan(bytes)).data();
  }

  // The memory goes back to the system, and the addresses are kept for the next slab.
  void Release(void* slab, size_t bytes) {
    madvise(slab, bytes, MADV_DONTNEED);
    const MutexLock lock(mutex_);
    released_.emplace(bytes, slab);
  }

 private:
  static constexpr size_t kRegionBytes = 64 << 20;

  Mutex mutex_;
  std::span<char> unused_ ABSL_GUARDED_BY(mutex_);
  std::multimap<size_t, void*> released_ ABSL_GUARDED_BY(mutex_);  // By size.
};

}  // namespace

void ReleaseSlab::operator()(float* slab) const { SlabPool::For(use).Release(slab, bytes); }

Slab NewSlab(size_t floats, SlabUse use) {
  const size_t page = getpagesize();
  const size_t bytes = (floats * sizeof(float) + page - 1) / page * page;
  return {static_cast<float*>(SlabPool::For(use).Take(bytes)), ReleaseSlab{bytes, use}};
}

}  // namespace shoal
