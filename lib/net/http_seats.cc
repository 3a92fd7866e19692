#include "lib/net/http_seats.h"

#include <algorithm>
#include <utility>

namespace shoal {

void HttpSeats::Take(Id id, std::function<void()> evict) {
  const std::scoped_lock lock(mutex_);
  if (seats_.size() == most_connections_) Evict(seats_.begin());
  places_[id] = seats_.insert(seats_.end(), {.id = id, .evict = std::move(evict)});
}

void HttpSeats::Hold(Id id, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto place = places_.find(id);
  if (place == places_.end()) return;
  bytes_ += bytes - std::exchange(place->second->bytes, bytes);
  while (bytes_ > most_bytes_)
    Evict(std::ranges::find_if(seats_, [](const Seat& seat) { return seat.bytes > 0; }));
}

void HttpSeats::OnAnswer(Id id) {
  const std::scoped_lock lock(mutex_);
  const auto place = places_.find(id);
  if (place == places_.end()) return;
  bytes_ -= std::exchange(place->second->bytes, 0);
  seats_.splice(seats_.end(), seats_, place->second);
}

void HttpSeats::Leave(Id id) {
  const std::scoped_lock lock(mutex_);
  if (const auto place = places_.find(id); place != places_.end()) Vacate(place->second);
}

void HttpSeats::Evict(Place seat) {
  seat->evict();
  Vacate(seat);
}

void HttpSeats::Vacate(Place seat) {
  bytes_ -= seat->bytes;
  places_.erase(seat->id);
  seats_.erase(seat);
}

}  // namespace shoal
