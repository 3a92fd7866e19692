#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <climits>
#include "lib/checkpoint/resume.h"
#include "master/checkpoint/checkpointer.h"
#include "master/checkpoint/committer.h"
#include "master/history.h"
#include "master/job_state.h"
#include "master/membership/crash_tracker.h"
#include "master/orders.h"
#include "master/stall_watch.h"
#include "master/workload/workload.h"

namespace shoal {

// Makes every decision of one master, by routing what happens to the job's Membership, Placement,
// Checkpointer and Workload. It does not know which kind of job it runs.
//
// It is pure and not thread-safe: tell it what has happened, then call Advance() and carry out the
// effects.
class Coordinator {
 public:
  struct Effects {
    std::vector<std::pair<MemberId, pb::Orders>> orders;
    Answers answers;
    std::vector<MemberId> expired;  // Their streams are to be closed.
    std::vector<pb::Event> events;
    bool writes_status = false;    // The files that show the status are to be brought up to date.
    std::optional<Commit> commit;  // No other follows until OnCommitted().
    bool reads_output = false;     // The result of Output::Read() is to go to OnOutputRead().
    std::optional<Poll> poll;      // For the job's Source. No other follows until OnPolled().
  };

  Coordinator(StartingState start, absl::Time now);

  void OnReport(pb::Report report, absl::Time now);
  void OnQuestion(pb::Question question);
  void OnDisconnect(MemberId id, absl::Time now);
  void OnSupervision(const pb::Supervision& supervision, absl::Time now);
  void OnCommitted(absl::StatusOr<pb::CommitRecord> committed, absl::Time now);
  void OnPolled(absl::StatusOr<Polled> polled, absl::Time now) {
    if (!ended()) workload_->OnPolled(std::move(polled), now);
  }
  void RollBack(const pb::Rollback& request, const Workload::OnRolledBack& done) {
    workload_->RollBack(request, done);
  }
  void OnOutputRead(const absl::StatusOr<Output::Contents>& contents);

  // Makes one pass over the job. Call it after each of the above, though several reports may share
  // a call, and many times in each lease.
  Effects Advance(absl::Time now);

  // A job that has ended shows all of its evaluations.
  pb::JobStatus Status(int most_evaluations = INT_MAX) const;
  EventLog::Stored Events() const { return job_.events.All(); }
  const pb::History& history() const { return history_.points(); }
  pb::PartitionMap Partitions() const;
  void ListSilent(pb::SupervisionReply& reply) const;

  // Whether a user may ask for these counts. FAILED_PRECONDITION if the autoscaler sets one of
  // them, and INVALID_ARGUMENT if there would be more ps than partitions or no room for them.
  absl::Status CheckScale(const pb::Scale& scale) const;

  const pb::JobSpec& spec() const { return job_.spec(); }
  bool ended() const { return job_.ended(); }
  bool has_leaving_ps() const { return job_.members.has_leaving_ps(); }

  // Another master has taken over. This one has nothing more to say, and must exit.
  bool fenced() const { return fenced_; }

 private:
  void OnFailure(const Member& member, absl::Time now);
  void Remove(const Member& member, const char* how, absl::Time now);
  int Release(MemberId worker);

  // These are the steps of a pass, in order.
  void ExpireLeases(absl::Time now);
  void Place(const Placement::Policy& policy, absl::Time now);
  void TrackProgress(absl::Time now);
  void Persist(absl::Time now);
  void TakeCommit();
  void Autoscale(absl::Time now);
  void DismissLeavers(absl::Time now);
  void Schedule(absl::Time now);
  void WriteOrders(absl::Time now);
  bool IsStatusDue(absl::Time now);

  bool MayStop(absl::Time now) const;
  Stage* stage() const { return ended() ? nullptr : workload_->stage(); }
  std::span<const HeldTask> HeldBy(MemberId worker) const;

  JobState job_;
  // Until then, partitions are only claimed by an earlier master's ps, and not restored.
  const absl::Time claims_until_;
  Committer committer_;
  const std::unique_ptr<Workload> workload_;
  Checkpointer checkpointer_;
  OrderWriter orders_;
  History history_;
  StallWatch stalls_;
  CrashTracker crashes_;
  std::map<std::string, pb::Identity> silent_;  // The members whose leases ran out, by name.
  Effects effects_;
  bool is_status_outdated_ = false;  // In the output.
  absl::Time next_status_at_ = absl::InfinitePast();

  // A master that finds that it has been superseded decides nothing more. It reads the output to
  // learn who has taken over, and is then either fenced or fails its job.
  bool is_superseded_ = false;
  bool has_asked_for_output_ = false;
  bool fenced_ = false;
};

}  // namespace shoal
