#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "lib/io/file_system.h"
#include "master/dashboard/job_summary.h"

namespace shoal {

// A folder of event files, each for a range of model versions:
//
//   events.out.tfevents.FROM-TO
//
// S3 cannot append, and a running TensorBoard misses a file that is replaced, so a file never
// changes. Each takes the log a twentieth further, which keeps their number logarithmic. The names
// tell a later master where to go on. For one thread.
class TensorBoardLog {
 public:
  TensorBoardLog(FileSystem& files, std::string folder)
      : files_(files), folder_(std::move(folder)) {}

  // Logs up to the job's checkpoint if a file is due, and everything once the job has ended.
  absl::Status Update(const JobSummary& summary, absl::Time now);

 private:
  // Deletes the files that go beyond `limit`, and returns where the others end.
  absl::StatusOr<int64_t> CutBackTo(int64_t limit);

  FileSystem& files_;
  const std::string folder_;
  std::optional<int64_t> end_;  // The first version that no file covers.
  absl::Time not_before_ = absl::InfinitePast();
};

}  // namespace shoal
