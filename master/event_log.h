#pragma once

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "proto/status.pb.h"

namespace shoal {

// The newest of the things that have happened to a job.
class EventLog {
 public:
  using Stored = google::protobuf::RepeatedPtrField<pb::Event>;

  explicit EventLog(const Stored& earlier = {}) : events_(earlier.begin(), earlier.end()) {}

  template <typename... Args>
  void Add(absl::Time now, pb::Event::Type type, const absl::FormatSpec<Args...>& format,
           const Args&... args) {
    Append(now, type, absl::StrFormat(format, args...));
  }

  Stored All() const { return {events_.begin(), events_.end()}; }

  // For a commit record. It leaves out all but the newest of those that come with every epoch.
  Stored ToStore() const;

  // Those added since this was last called.
  std::vector<pb::Event> TakeNew() { return std::exchange(new_, {}); }

 private:
  void Append(absl::Time now, pb::Event::Type type, const std::string& message);

  std::deque<pb::Event> events_;
  std::vector<pb::Event> new_;
};

}  // namespace shoal
