#pragma once

#include <optional>

#include "master/workload/stream/intake.h"

namespace shoal {

// Decides when a new stream has shown enough of its first records, and gives their statistics.
// Pure.
class StreamSurvey {
 public:
  // Call it until it returns them. An error fails the job.
  absl::StatusOr<std::optional<pb::Statistics>> Advance(const pb::JobSpec& spec,
                                                        const Intake& intake, absl::Time now);
  // How many portions it has looked at, and what they lack.
  size_t portions() const { return index_.files_size(); }
  const std::string& lack() const { return lack_; }

 private:
  // Leaves them in `statistics_`, or else the reason in `lack_`.
  void Try(const pb::JobSpec& spec);

  pb::DataIndex index_;
  int64_t records_ = 0;
  int64_t tried_records_ = 0;
  pb::StreamState allowance_;
  absl::Time first_seen_ = absl::InfiniteFuture();
  std::optional<pb::Statistics> statistics_;
  std::string lack_;
};

// Counts a portion's bad records against spec.data.maxBadRecords, which a million records earn
// back.
absl::Status ChargeBadRecords(const pb::DataSpec& data, const pb::FileIndex& portion,
                              pb::StreamState& stream);

}  // namespace shoal
