#include "master/event_log.h"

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

}  // namespace shoal
