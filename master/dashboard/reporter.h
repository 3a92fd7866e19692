#pragma once

#include "absl/status/status.h"
#include "lib/checkpoint/output.h"
#include "master/dashboard/job_summary.h"
#include "master/dashboard/tensorboard_log.h"

namespace shoal {

// Keeps the files of an output that are there for people to look at: status.json, tensorboard/ and,
// while the job is not running, report.html. For one thread.
class Reporter {
 public:
  explicit Reporter(const Output& output);

  // Call it when a master starts, after each checkpoint, and when the job has ended. A file that
  // fails does not keep the others from being written, and status.json is the last.
  absl::Status Write(const JobSummary& summary);

 private:
  absl::Status UpdateReport(const JobSummary& summary);

  const Output output_;
  TensorBoardLog tensorboard_;
  bool is_first_write_ = true;
};

}  // namespace shoal
