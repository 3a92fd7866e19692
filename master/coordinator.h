#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/checkpoint/resume.h"
#include "master/autoscale/autoscaler.h"
#include "master/commit.h"
#include "master/desk.h"
#include "master/event_log.h"
#include "master/history.h"
#include "master/membership.h"
#include "master/meter.h"
#include "master/placement.h"
#include "master/save_attempt.h"
#include "master/sharing.h"
#include "master/stage.h"

namespace shoal {

// Every decision of one master. Pure: tell it what has happened, then call Advance() and carry out
// the effects.
//
// The stage follows from the committed manifest alone, so a new master needs nothing else to carry
// on, and nothing that a crash could take back is ever acted upon.
class Coordinator {
 public:
  struct Effects {
    std::vector<std::pair<MemberId, pb::Orders>> orders;
    std::vector<MemberId> expired;  // Their streams are to be closed.
    std::optional<Commit> commit;   // No other follows until OnCommitted().
    std::vector<pb::Event> events;
    Desk::Answers answers;
  };

  Coordinator(Inheritance inheritance, absl::Time now);

  void OnReport(pb::Report report, absl::Time now);
  void OnQuestion(pb::Question question);
  void OnDisconnect(MemberId id, absl::Time now);
  void OnSupervision(const pb::Supervision& supervision, absl::Time now);
  void OnCommitted(absl::StatusOr<pb::Manifest> committed, absl::Time now);

  // Call it after each of those, though several reports may share a call, and many times a lease.
  Effects Advance(absl::Time now);

  pb::JobStatus Status() const;
  EventLog::Stored Events() const { return events_.All(); }
  const pb::History& Course() const { return history_.points(); }
  pb::PartitionMap Partitions() const;
  void ListSilent(pb::SupervisionReply& reply) const;

  const pb::JobSpec& spec() const { return manifest_.job().spec(); }
  bool ended() const { return ending_.has_value(); }
  bool has_leaving_ps() const;

  // Another master has taken over. This one has nothing more to say, and must exit.
  bool fenced() const { return fenced_; }

 private:
  struct Ending {
    pb::JobStatus::Phase phase;
    std::string reason;
    std::string message;
  };

  enum class Writing { kIndex, kCheckpoint, kEvaluation, kFallBack, kBlueprint, kRestore, kSource };

  // Members.
  void Remove(Member& member, const char* how, absl::Time now);
  void OnFailure(const pb::Failure& failure, absl::Time now);
  void AdoptEdits();
  void OnCrash(const pb::Supervision::Crash& crash, absl::Time now);
  void DismissLeavers(absl::Time now);
  int Release(MemberId worker);
  std::vector<std::string> WorkOf(MemberId worker) const;

  // Stages.
  void AdoptPlan(pb::DataIndex index, absl::Time now);
  void Place(absl::Time now);
  void OpenStage(absl::Time now);
  void TrackProgress(absl::Time now);
  void Autoscale(absl::Time now);
  void Deal(absl::Time now);
  void End(pb::JobStatus::Phase phase, std::string reason, std::string message, absl::Time now);
  void Fail(std::string reason, std::string message, absl::Time now) {
    End(pb::JobStatus::Failed, std::move(reason), std::move(message), now);
  }
  template <typename Kind>
  Kind* StageAs() const {
    return dynamic_cast<Kind*>(stage_.get());
  }
  const pb::Scale& replicas() const { return autoscaler_.replicas(); }
  bool IsChanging() const { return StageAs<TrainingStage>() || (desk_ && placement_); }
  bool MilestoneIsReached() const;
  bool MilestoneIsSaved() const {
    return plan_ && manifest_.checkpoint().version() >= NextMilestone(manifest_);
  }
  void Conclude(absl::Time now);
  std::string WhyItEnded() const;

  // Durable state.
  void Persist(absl::Time now);
  void DrawBlueprint(absl::Time now);
  absl::Status CompleteBlueprint(const pb::ModelLayout* declared, absl::Time now);
  void CommitIndex();
  void CommitSource(const pb::ModelLayout& declared, absl::Time now);
  void CommitRestore(const pb::Checkpoint& checkpoint);
  void CommitEvaluation(const Tally& tally, absl::Time now);
  void Checkpoint(absl::Time now);
  void CommitCheckpoint(pb::Checkpoint checkpoint);
  bool CheckpointIsNeeded(absl::Time now) const;
  Commit& BeginCommit(Writing what);
  void OnStorageFailure(const absl::Status& error, Writing what, absl::Time now);

  // Orders and status.
  void SendOrders(Member& member, absl::Time now);
  void FillHeader(pb::Orders& orders);
  int64_t JournalToFollow() const;
  uint64_t Gist(const Member& member) const;
  std::span<const Grant> GrantsOf(MemberId worker) const;
  std::string Activity() const;
  void DescribeProgress(pb::JobStatus& status) const;

  pb::Manifest manifest_;  // The committed one.
  const absl::Duration lease_;
  SerialSource serials_;
  EventLog events_;
  Membership members_;
  Meter meter_;
  History history_;
  Autoscaler autoscaler_;
  pb::Supervision supervision_;
  pb::Setup setup_;
  Effects effects_;
  int64_t sequence_ = 0;
  Sharing sharing_;

  std::optional<WarmStart> warm_start_;
  std::optional<Desk> desk_;               // For a custom job.
  std::map<MemberId, absl::Time> absent_;  // When the desk is to be told that each has gone.

  // Absent until the data is indexed. A job without data never has a plan, or a stage.
  std::unique_ptr<const TaskPlan> plan_;
  std::optional<pb::Blueprint> blueprint_;  // If this master has drawn it.
  std::optional<Placement> placement_;
  absl::Time claims_until_;

  std::unique_ptr<Stage> stage_;
  // What every partition has absorbed. It lags, and is absent after a restore until all report.
  std::optional<Ledger> common_;
  pb::Ledger shown_ledger_;
  int64_t shown_version_ = 0;

  std::optional<SaveAttempt> save_;
  Desk::Wishes wishes_;         // That `save_` meets.
  bool save_is_final_ = false;  // In a job without data.
  std::optional<Writing> writing_;
  absl::Time saved_as_of_ = absl::InfinitePast();
  absl::Time saving_as_of_;
  absl::Time next_checkpoint_;
  absl::Time retry_at_ = absl::InfinitePast();
  int storage_failures_ = 0;  // In a row.
  std::string storage_warning_;

  std::optional<absl::Time> suspended_at_;
  std::optional<absl::Time> stranded_at_;       // When to stop waiting for a ps to move to.
  std::map<std::string, pb::Identity> silent_;  // By name.
  std::map<std::string, std::vector<std::string>> last_work_;  // Of lost workers, by name.
  std::map<std::string, int> crashes_by_work_;
  int crashes_seen_ = 0;

  std::optional<Ending> failure_;  // It is to end so, once it is saved.
  std::optional<Ending> ending_;
  bool fenced_ = false;
};

}  // namespace shoal
