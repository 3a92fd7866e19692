#include "master/event_log.h"

#include <algorithm>
#include "lib/base/clock.h"
#include "lib/base/text.h"

namespace shoal {

void EventLog::Append(absl::Time now, pb::Event::Type type, const std::string& message) {
  constexpr size_t kMostEvents = 1000;
  pb::Event& event = events_.emplace_back();
  event.set_time(FormatTimestamp(now));
  event.set_type(type);
  event.set_message(Printable(message));
  new_.push_back(event);
  while (events_.size() > kMostEvents) events_.pop_front();
}

EventLog::Stored EventLog::ToStore() const {
  constexpr ptrdiff_t kMostRoutineEvents = 50;
  const auto is_routine = [](const pb::Event& event) {
    return event.type() == pb::Event::Checkpointed || event.type() == pb::Event::Evaluated;
  };
  ptrdiff_t surplus = std::ranges::count_if(events_, is_routine) - kMostRoutineEvents;
  Stored stored;
  for (const pb::Event& event : events_) {
    if (!is_routine(event) || surplus-- <= 0) *stored.Add() = event;
  }
  return stored;
}

}  // namespace shoal
