#pragma once

#include "absl/status/status.h"
#include "lib/checkpoint/output.h"
#include "proto/status.pb.h"

namespace shoal {

// All that there is to tell of a job, at one moment.
struct Account {
  pb::JobStatus status;
  pb::EventList events;
  pb::History history;
};

// Keeps the files of an output that are there for people to look at. For one thread.
class Reporter {
 public:
  explicit Reporter(const Output& output) : output_(output) {}

  // Call it when a master starts, after each checkpoint, and when the job has ended.
  absl::Status Write(const Account& account);

 private:
  const Output output_;
};

}  // namespace shoal
