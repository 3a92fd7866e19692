#pragma once

#include <optional>
#include <string>

#include "lib/checkpoint/resume.h"
#include "lib/store/ledger.h"
#include "master/autoscale/autoscaler.h"
#include "master/checkpoint/evaluation_archive.h"
#include "master/checkpoint/merger.h"
#include "master/checkpoint/save_attempt.h"
#include "master/event_log.h"
#include "master/membership/membership.h"
#include "master/placement/hand_over.h"
#include "master/placement/placement.h"
#include "master/training_stats.h"

namespace shoal {

// This is long enough for a member that is alive to have found its master again.
inline constexpr absl::Duration kTimeToReconnect = absl::Milliseconds(500);

// What all partitions have absorbed, as far as the master knows. The partitions may be further on.
struct Progress {
  static Progress Of(const pb::Checkpoint& checkpoint) {
    return {Ledger(checkpoint.ledger()), checkpoint.version()};
  }

  Ledger ledger;
  int64_t version = 0;
  // This is false at first and after a restore, until every partition has reported. In that time
  // the partitions may also be behind.
  bool is_confirmed = false;
};

struct Ending {
  static Ending From(const pb::Supervision::Ending& told) {
    return {told.phase(), told.reason(), told.message()};
  }

  pb::JobStatus::Phase phase;
  std::string reason;
  std::string message;
};

// What a master knows of any job, whatever its workload. The Coordinator owns it, and shares it
// with the Committer, the Checkpointer and the Workload. It is not thread-safe.
struct JobState {
  JobState(const StartingState& start, absl::Time now);
  JobState(const JobState&) = delete;
  JobState& operator=(const JobState&) = delete;

  const pb::JobSpec& spec() const { return committed.job().spec(); }
  const pb::Scale& replicas() const { return autoscaler.replicas(); }
  bool ended() const { return ending.has_value(); }

  // Whether a save has begun that some partition has yet to pin. Whatever all snapshots must agree
  // on has to stand still in that time.
  bool IsPinning() const { return save && !save->AllPinned(members.ps()); }

  // How many partitions lack a second copy, if the job asks for one.
  std::optional<pb::JobStatus::Copies> Copies() const;

  // Only the first end counts, and `pending_failure` takes its place.
  void End(Ending how, absl::Time now);
  void Fail(std::string reason, std::string message, absl::Time now) {
    End({pb::JobStatus::Failed, std::move(reason), std::move(message)}, now);
  }

  pb::CommitRecord committed;    // The last one that was committed.
  const bool follows_a_failure;  // The master before this one did not end the job.
  EvaluationArchive evaluations;
  SerialSource serials;
  EventLog events;
  Membership members;
  TrainingStats stats;
  Autoscaler autoscaler;
  pb::Supervision supervision;  // The reconciler's newest.
  pb::Setup setup;              // What members configure themselves with.

  std::optional<Placement> placement;  // It is absent until the model's layout is known.
  Progress progress;
  std::optional<SaveAttempt> save;  // The save that the ps are writing.
  Merger merger;
  // Files of the committed checkpoint are gone, so the next one must build on none.
  bool is_checkpoint_lost = false;
  HandOver hand_over;

  // When every ps is leaving, this is when they stop waiting for a new one to take over.
  std::optional<absl::Time> last_ps_leave_at;

  // The job has been suspended or has failed, and ends once what it had trained by then is saved.
  std::optional<absl::Time> stopping_since;
  std::optional<Ending> pending_failure;
  std::optional<Ending> ending;
};

}  // namespace shoal
