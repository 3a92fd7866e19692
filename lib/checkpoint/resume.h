#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/checkpoint/output.h"
#include "lib/checkpoint/warm_start.h"
#include "proto/checkpoint.pb.h"

// Where a job goes on from, given what its output holds.
namespace shoal {

// A glob is expanded again when a job is started, but not when only its master is replaced.
enum class Occasion { kStart, kMasterRestart };

struct ResumePoint {
  // With the next free number, and `job` as its job. Its job id is 0 if the job starts afresh.
  pb::CommitRecord commit_record;
  std::vector<std::string> warnings;
  std::optional<WarmStart> warm_start;  // If that is still to be made.
};

// Reads only. An output holds a job once it has a checkpoint; until then any job may replace it.
//   ALREADY_EXISTS  it holds another job, or the data has changed. The message says how.
//   DATA_LOSS       it has had checkpoints, and none is intact.
absl::StatusOr<ResumePoint> FindResumePoint(const Output& output, pb::Job job, Occasion occasion);

struct StartingState : ResumePoint {
  std::optional<pb::DataIndex> index;
  bool may_have_ps = false;        // An earlier master's ps may still be running.
  bool follows_a_failure = false;  // The master before this one did not end the job.
  pb::EvaluationList earlier_evaluations;
};

// Makes the caller the job's master, by committing a commit record, which fences every earlier
// master. `job_id` and `isa` are used only if the job starts afresh.
absl::StatusOr<StartingState> TakeOver(const Output& output, const pb::Job& job, Occasion occasion,
                                       uint64_t job_id, const std::string& isa,
                                       uint64_t run_id = 0);

// `current` with the progress of the checkpoint before its own, which has turned out damaged.
// DATA_LOSS if there is none.
absl::StatusOr<pb::CommitRecord> FallBack(const Output& output, pb::CommitRecord current,
                                          const std::string& damage);

// The `reason` of a job that one of these errors fails.
std::string ReasonFor(const absl::Status& error);

}  // namespace shoal
