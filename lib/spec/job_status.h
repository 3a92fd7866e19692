#pragma once

#include <string>
#include <vector>

#include "proto/spec.pb.h"
#include "proto/status.pb.h"

namespace shoal {

// The status of a job of which nothing is known yet.
pb::JobStatus BlankStatus(const pb::Job& job);

std::vector<pb::JobStatus::Group*> GroupsOf(pb::JobStatus& status);

// `status`, as that of a job that has ended and has no live processes.
pb::JobStatus Ended(pb::JobStatus status, pb::JobStatus::Phase phase, const std::string& reason,
                    const std::string& message);

// Leaves only the metrics of all records.
inline void DropDetails(pb::Evaluation& evaluation) {
  evaluation.clear_calibration_plots();
  evaluation.clear_segments();
  evaluation.clear_importances();
}

inline bool HasEnded(const pb::JobStatus& status) {
  return status.phase() != pb::JobStatus::Pending && status.phase() != pb::JobStatus::Running;
}

// Whether a master has ever got it going.
inline bool HasRun(const pb::JobStatus& status) {
  return status.phase() == pb::JobStatus::Running || status.records().total() > 0 ||
         status.has_checkpoint();
}

inline constexpr const char* kDiverged = "Diverged";
inline constexpr const char* kHeldBack = "HeldBack";
inline constexpr const char* kWorseThanConstant = "WorseThanConstant";

// Whether it has trained all that it was to, though it may have failed for its model's quality.
inline bool HasFinalModel(const pb::JobStatus& status) {
  return status.phase() == pb::JobStatus::Succeeded ||
         (status.phase() == pb::JobStatus::Failed && status.reason() == kWorseThanConstant);
}

inline constexpr const char* kHowToResume = "run the job again to resume it";

// The activity of a stream that has trained on all that has arrived.
inline constexpr const char* kWaiting = "waiting";

// The activity of a master that is still reading its output, and takes no members yet.
inline constexpr const char* kStarting = "starting";

}  // namespace shoal
