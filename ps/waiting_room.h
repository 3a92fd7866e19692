#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <utility>

#include "lib/base/mutex.h"

namespace shoal {

// Requests that cannot be answered yet, at most one for each stream. They hold no thread: whichever
// thread brings about what they wait for tries them again. Thread-safe.
class WaitingRoom {
 public:
  // True once it needs no other try.
  using Attempt = std::function<bool()>;

  // Tries `first`. If that fails, `later()` gives an Attempt that may outlive the caller's frame.
  template <typename First, typename Later>
  void Try(const void* stream, First first, Later later) {
    const uint64_t seen = retries_;
    if (!first()) Keep(stream, later(), seen);
  }

  // Returns whether any was waiting.
  bool Retry() {
    std::map<const void*, Attempt> all;
    uint64_t seen = 0;
    {
      const MutexLock lock(mutex_);
      seen = ++retries_;
      all.swap(waiting_);
    }
    for (auto& [stream, attempt] : all) {
      if (!attempt()) Keep(stream, std::move(attempt), seen);
    }
    return !all.empty();
  }

 private:
  // A Retry() since the attempt began may have been the one that it was waiting for.
  void Keep(const void* stream, Attempt attempt, uint64_t seen) {
    do {
      const MutexLock lock(mutex_);
      if (std::exchange(seen, retries_) == retries_) {
        waiting_[stream] = std::move(attempt);
        return;
      }
    } while (!attempt());
  }

  Mutex mutex_;
  std::atomic<uint64_t> retries_ = 0;
  std::map<const void*, Attempt> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace shoal
