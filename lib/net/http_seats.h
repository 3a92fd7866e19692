#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <mutex>

namespace shoal {

// Bounds a server's connections, and the bytes of their unfinished requests. Room is made by ending
// those that have gone longest without an answer, so that idle clients cannot lock others out.
// Thread-safe.
class HttpSeats {
 public:
  using Id = const void*;

  HttpSeats(size_t most_connections, size_t most_bytes)
      : most_connections_(most_connections), most_bytes_(most_bytes) {}

  // `evict` is called at most once, under a lock, on the thread that needs the room.
  void Take(Id id, std::function<void()> evict);

  // These do nothing for a connection that has been evicted.
  void Hold(Id id, size_t bytes);
  void OnAnswer(Id id);
  void Leave(Id id);

 private:
  struct Seat {
    Id id;
    std::function<void()> evict;
    size_t bytes = 0;
  };
  using Place = std::list<Seat>::iterator;

  // These need `mutex_`.
  void Evict(Place seat);
  void Vacate(Place seat);

  const size_t most_connections_;
  const size_t most_bytes_;

  std::mutex mutex_;
  std::list<Seat> seats_;  // The next to be evicted first.
  std::map<Id, Place> places_;
  size_t bytes_ = 0;
};

}  // namespace shoal
