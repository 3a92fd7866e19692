#pragma once

#include <string>

#include "absl/time/time.h"
#include "proto/status.pb.h"

namespace shoal::cli {

// Such as "epoch 1/2  31%  181,000 records/s  loss 0.4712  8s left  2 workers, 1 ps".
std::string ProgressLine(const pb::JobStatus& status);

// Several lines, for people.
std::string Summary(const pb::JobStatus& status);

// Shows progress on standard error: on a terminal as one line that is redrawn, and otherwise, or
// among JSON logs, as a log line now and then.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ~ProgressDisplay();

  void Show(const pb::JobStatus& status);

 private:
  const bool on_terminal_;
  absl::Time next_line_;
};

}  // namespace shoal::cli
