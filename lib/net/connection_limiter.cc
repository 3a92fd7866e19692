#include "lib/net/connection_limiter.h"

#include <algorithm>
#include <utility>

namespace shoal {

void ConnectionLimiter::Add(Id id, std::function<void()> evict) {
  const MutexLock lock(mutex_);
  if (entries_.size() == most_connections_) Evict(entries_.begin());
  positions_[id] = entries_.insert(entries_.end(), {.id = id, .evict = std::move(evict)});
}

void ConnectionLimiter::SetBufferedBytes(Id id, size_t bytes) {
  const MutexLock lock(mutex_);
  const auto position = positions_.find(id);
  if (position == positions_.end()) return;
  bytes_ += bytes - std::exchange(position->second->bytes, bytes);
  while (bytes_ > most_bytes_)
    Evict(std::ranges::find_if(entries_, [](const Entry& entry) { return entry.bytes > 0; }));
}

void ConnectionLimiter::OnAnswer(Id id) {
  const MutexLock lock(mutex_);
  const auto position = positions_.find(id);
  if (position == positions_.end()) return;
  bytes_ -= std::exchange(position->second->bytes, 0);
  entries_.splice(entries_.end(), entries_, position->second);
}

void ConnectionLimiter::Remove(Id id) {
  const MutexLock lock(mutex_);
  if (const auto position = positions_.find(id); position != positions_.end())
    Erase(position->second);
}

void ConnectionLimiter::Evict(Position entry) {
  entry->evict();
  Erase(entry);
}

void ConnectionLimiter::Erase(Position entry) {
  bytes_ -= entry->bytes;
  positions_.erase(entry->id);
  entries_.erase(entry);
}

}  // namespace shoal
