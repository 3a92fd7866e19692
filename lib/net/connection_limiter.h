#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <map>

#include "lib/base/mutex.h"

namespace shoal {

// Bounds an HTTP server's connections, and the bytes of their unfinished requests. Room is made by
// ending those that have gone longest without an answer, so that idle clients cannot lock others
// out. Thread-safe.
class ConnectionLimiter {
 public:
  using Id = const void*;

  ConnectionLimiter(size_t most_connections, size_t most_bytes)
      : most_connections_(most_connections), most_bytes_(most_bytes) {}

  // `evict` is called at most once, under a lock, on the thread that needs the room.
  void Add(Id id, std::function<void()> evict);

  // These do nothing for a connection that has been evicted.
  void SetBufferedBytes(Id id, size_t bytes);
  void OnAnswer(Id id);
  void Remove(Id id);

 private:
  struct Entry {
    Id id;
    std::function<void()> evict;
    size_t bytes = 0;
  };
  using Position = std::list<Entry>::iterator;

  void Evict(Position entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Erase(Position entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const size_t most_connections_;
  const size_t most_bytes_;

  Mutex mutex_;
  std::list<Entry> entries_ ABSL_GUARDED_BY(mutex_);  // The next to be evicted is first.
  std::map<Id, Position> positions_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace shoal
