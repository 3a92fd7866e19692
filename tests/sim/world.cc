#include "tests/sim/world.h"

#include <algorithm>
#include <utility>

namespace shoal::sim {

World::World(uint64_t seed, bool verbose) : verbose_(verbose), random_(seed) {
  disk_.before_read = [this] {
    const bool is_away =
        is_in_step_ &&
        (now_ < outage_until || (weather.storage_away > 0 && Chance(weather.storage_away)));
    return is_away ? absl::UnavailableError(kStorageIsAway) : absl::OkStatus();
  };
  disk_.before_write = [this] {
    if (absl::Status away = disk_.before_read(); !away.ok()) return away;
    if (Chance(weather.death_in_write)) throw Death();
    return Chance(weather.write_error) ? absl::ResourceExhaustedError("the disk is full")
                                       : absl::OkStatus();
  };
}

void World::After(absl::Duration delay, Process& process, Step step) {
  events_.emplace(now_ + delay, Event{&process, std::move(step)});
}

void World::Every(absl::Duration interval, Process& process, const Step& step) {
  After(interval, process, [this, interval, &process, step] {
    Every(interval, process, step);
    step();
  });
}

bool World::Send(const Process& from, Process& to, const Step& deliver) {
  if (!CanReach(from, to) || Chance(weather.loss)) return false;
  do {
    After(UpTo(Chance(weather.delay) ? absl::Seconds(2) : absl::Milliseconds(5)), to, deliver);
  } while (Chance(weather.repeat));
  return true;
}

bool World::CanReach(const Process& from, const Process& to) const {
  const auto cut = cut_until_.find(std::minmax(from.pid, to.pid));
  return cut == cut_until_.end() || cut->second <= now_;
}

void World::Cut(const Process& a, const Process& b, absl::Duration duration) {
  cut_until_[std::minmax(a.pid, b.pid)] = now_ + duration;
}

void World::Check(const Step& check) {
  const bool was_in_step = std::exchange(is_in_step_, false);
  check();
  is_in_step_ = was_in_step;
}

bool World::RunUntil(const std::function<bool()>& done, absl::Time deadline) {
  while (!done()) {
    if (events_.empty() || events_.begin()->first > deadline) return false;
    auto next = events_.extract(events_.begin());
    now_ = next.key();
    Process& process = *next.mapped().process;
    if (!process.alive) continue;
    if (now_ < process.paused_until) {
      next.key() = process.paused_until;
      events_.insert(std::move(next));
      continue;
    }
    is_in_step_ = true;
    try {
      next.mapped().step();
    } catch (const Death&) {
      Note("%s dies in the middle of a write", process.name);
      kill(process);
    }
    is_in_step_ = false;
  }
  return true;
}

}  // namespace shoal::sim
