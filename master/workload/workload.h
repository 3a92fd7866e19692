#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "lib/stream/source.h"
#include "master/checkpoint/committer.h"
#include "master/job_state.h"
#include "master/workload/stage.h"
#include "proto/program.pb.h"

namespace shoal {

// Answers to programs' questions, each with the client that it is for.
using Answers = std::vector<std::pair<uint64_t, pb::Answer>>;

// All that differs between kinds of job: what the workers do, when the model must be saved, and
// when the job is done. Pure.
//
// A workload works out what to do from the last commit record alone, so a new master needs nothing
// else to carry on, and nothing that a crash could take back is ever acted upon. To add one,
// implement this interface and have MakeWorkload() choose it.
class Workload {
 public:
  struct SaveNeeds {
    bool has_unsaved_state = false;  // Something other than the model's version has changed.
    bool is_urgent = false;          // Something is waiting for a checkpoint.
    // Servers follow the checkpoints, so a save is to begin this often.
    std::optional<absl::Duration> every;
    bool merges = false;  // See Merger.
  };

  virtual ~Workload() = default;

  // ---- Each pass of the Coordinator calls these in this order, until the job has ended.

  // Moves on to what the last commit record calls for, which may be to end the job. Returns how to
  // place the partitions, or nothing while the model's layout is still open.
  virtual std::optional<Placement::Policy> Advance(absl::Time now) = 0;

  // May begin one commit. It is only called when the Committer can take one.
  virtual void Persist(absl::Time now) = 0;

  // The tasks to schedule, or null if there are none.
  virtual Stage* stage() const { return nullptr; }

  virtual Answers TakeAnswers() { return {}; }

  // What to ask the job's Source. No other poll follows until OnPolled().
  virtual std::optional<Poll> TakePoll(absl::Time /*now*/) { return std::nullopt; }
  virtual void OnPolled(absl::StatusOr<Polled>&& /*polled*/, absl::Time /*now*/) {}

  // Adds to the orders of every ps. The revision must change whenever the addition does.
  virtual void FillPsOrders(pb::PsOrders& /*orders*/) const {}
  virtual uint64_t ps_orders_revision() const { return 0; }

  // ---- Checkpoints. A save may be abandoned after either of its first two steps.

  virtual SaveNeeds save_needs() const = 0;
  virtual void OnSaveBegun(SaveAttempt& save) = 0;
  // `next` is about to be committed, and has the new checkpoint.
  virtual void OnSaveCollected(pb::CommitRecord& next) = 0;
  virtual void OnSaveCommitted() {}

  // Partitions that had lost their owner have been taken over, claimed or are being restored, so
  // what workers are training is void. With `rolled_back`, all of them are returning to the
  // checkpoint.
  virtual void OnPartitionsRecovered(bool /*rolled_back*/) {}
  // Before that, where a new master has claimed partitions that follow a journal.
  virtual void OnJournalInherited(const pb::JournalTail& /*journal*/, absl::Time /*now*/) {}

  // The checkpoint was damaged, and the last commit record now has an earlier one.
  virtual void OnFallBack() {}

  // ---- Members and the reconciler.

  // An error becomes the answer. Otherwise the answer comes from TakeAnswers().
  virtual absl::Status OnQuestion(pb::Question&& /*question*/) {
    return absl::FailedPreconditionError(
        "only a job whose spec.model.type is custom has variables");
  }
  // `done` is called once, unless the job ends first.
  using OnRolledBack = std::function<void(const absl::Status&)>;
  virtual void RollBack(const pb::Rollback& /*request*/, const OnRolledBack& done) {
    done(absl::InvalidArgumentError("only a job with spec.data.stream can be rolled back"));
  }
  virtual void OnMemberGone(const Member& /*member*/, absl::Time /*now*/) {}
  virtual void OnSupervision(const pb::Supervision& /*supervision*/) {}

  // ---- The status and events.

  // One word for what the job is doing, such as "training".
  virtual const char* Activity() const = 0;
  virtual void DescribeProgress(pb::JobStatus& status) const = 0;
  // What users should know, unless something more pressing stands in the job's way.
  virtual std::string Notice() const { return ""; }
  // Where records come at their own pace: whether more are waiting than should be.
  virtual std::optional<bool> IsBehind() const { return std::nullopt; }
  virtual bool TakesTasks(const Member& /*worker*/) const { return true; }
};

// The one place that tells kinds of job apart. `job` and `committer` must outlive the result.
std::unique_ptr<Workload> MakeWorkload(JobState& job, Committer& committer, StartingState start,
                                       absl::Time now);

}  // namespace shoal
