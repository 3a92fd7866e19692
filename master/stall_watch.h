#pragma once

#include <string>

#include "master/job_state.h"
#include "master/workload/workload.h"

namespace shoal {

// Notices that a job is getting no further, and says why. Work that is done again after a loss is
// no progress. Pure.
class StallWatch {
 public:
  // Both must outlive this.
  StallWatch(JobState& job, const Workload& workload, absl::Time now)
      : job_(job), workload_(workload), progressed_at_(now), active_at_(now) {}

  void OnTaskDone(absl::Time now) { progressed_at_ = active_at_ = now; }
  void OnPsLost() { ++ps_lost_; }
  void Update(absl::Time now);

  // It is empty while the job gets on, and does not change from second to second.
  const std::string& cause() const { return cause_; }

 private:
  std::string FindObstacle() const;
  std::string FindShortage() const;
  std::string FindSlowness() const;

  JobState& job_;
  const Workload& workload_;
  absl::Time progressed_at_;
  absl::Time active_at_;  // When it last did or redid something, or had good cause not to.
  int64_t reached_ = 0;   // In batches, journal entries and milestones.
  int64_t farthest_ = 0;
  int ps_lost_ = 0;  // Since the job was last further than before.
  bool has_warned_ = false;
  std::string cause_;
};

}  // namespace shoal
