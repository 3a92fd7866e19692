#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "master/checkpoint/commit.h"
#include "master/job_state.h"

namespace shoal {

// The one way in which a job's durable state changes. It allows one commit at a time, pauses after
// a storage failure, and fails the job if such failures go on. An outage, whose errors are
// UNAVAILABLE, is waited out instead. Pure.
class Committer {
 public:
  using OnSuccess = std::function<void(absl::Time now)>;
  using OnError = std::function<void(const absl::Status& error, absl::Time now)>;

  explicit Committer(JobState& job) : job_(job) {}

  bool is_writing() const { return callbacks_.has_value(); }
  bool CanBegin(absl::Time now) const;

  // Returns a commit of the job's commit record under the next number, for the caller to edit.
  // `on_success` runs once that is the job's commit record. Without `on_error`, an error counts as
  // a storage failure that blocks the job. Nothing is retried here: the caller begins again.
  Commit& Begin(OnSuccess on_success, OnError on_error = nullptr);

  // Returns the commit that has been begun, once, for the shell to carry out.
  std::optional<Commit> TakeCommit() { return std::exchange(commit_, std::nullopt); }
  void OnCommitted(absl::StatusOr<pb::CommitRecord> committed, absl::Time now);

  // Only failures that block the job can fail it. After others it trains on, with a warning.
  void OnStorageFailure(const absl::Status& error, bool blocks_the_job, absl::Time now);

  absl::Time failed_at() const { return failed_at_; }
  // These three hold until the next commit that succeeds.
  int failures() const { return failures_; }
  bool is_blocked() const { return blocking_failures_ > 0; }
  const std::string& warning() const { return warning_; }

 private:
  struct Callbacks {
    OnSuccess on_success;
    OnError on_error;
  };

  JobState& job_;
  std::optional<Commit> commit_;
  std::optional<Callbacks> callbacks_;
  absl::Time failed_at_ = absl::InfinitePast();
  int failures_ = 0;
  int blocking_failures_ = 0;
  bool has_failed_ = false;  // The last commit, that is.
  bool is_in_outage_ = false;
  std::string warning_;
};

}  // namespace shoal
