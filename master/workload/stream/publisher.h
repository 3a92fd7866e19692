#pragma once

#include "master/job_state.h"
#include "master/workload/stream/gate.h"
#include "master/workload/stream/score_window.h"

namespace shoal {

// Follows how well a stream's model predicts, and says which checkpoint servers are to have. Pure.
class Publisher {
 public:
  // It goes on from the job's commit record, which must have a blueprint. `job` must outlive it.
  explicit Publisher(JobState& job);
  Publisher(const Publisher&) = delete;

  // Takes in what the ps have reported. The placement must be settled.
  void OnProgress();
  // `next` is about to be committed, and has a new checkpoint.
  void OnSaveCollected(pb::CommitRecord& next);
  void OnSaveCommitted(absl::Time now);

  void Describe(pb::StreamStatus& status) const;

 private:
  void Observe(std::span<const double> sums);

  JobState& job_;
  const RunningScores scores_;
  Gate gate_;
  ScoreWindow window_;
  double records_ = 0;  // In the newest sums.
  bool was_held_back_;
};

// For the status of a stream that is held back: why, and what to do.
std::string WhyHeldBack(const pb::StreamStatus& shown);

}  // namespace shoal
