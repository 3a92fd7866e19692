#include "master/job_state.h"

#include "lib/spec/autoscale.h"
#include "lib/spec/spec.h"

namespace shoal {

JobState::JobState(const StartingState& start, absl::Time now)
    : committed(start.commit_record),
      follows_a_failure(start.follows_a_failure),
      evaluations(start.earlier_evaluations),
      serials(committed.incarnation()),
      events(committed.events()),
      members(LeaseOf(spec()), now),
      stats(committed.counters()),
      autoscaler(spec(), committed.autoscaled(), events),
      progress(Progress::Of(committed.checkpoint())) {
  CopyAutoscale(spec(), supervision);
  setup.set_revision(serials.Next());
  *setup.mutable_spec() = spec();
  setup.set_isa(committed.isa());
  if (committed.rereads_source()) *setup.mutable_stored_layout() = committed.blueprint().layout();

  if (committed.has_checkpoint()) {
    events.Add(now, pb::Event::MasterStarted,
               "resuming; the last checkpoint is number %d, at version %d",
               committed.checkpoint().number(), VersionOf(committed.checkpoint()));
  } else {
    events.Add(now, pb::Event::MasterStarted, "%s",
               start.may_have_ps ? "a new master has taken over" : "starting");
  }
  for (const std::string& warning : start.warnings)
    events.Add(now, pb::Event::Warning, "%s", warning);
}

std::optional<pb::JobStatus::Copies> JobState::Copies() const {
  if (replicas().copies() <= 1 || !placement) return std::nullopt;
  pb::JobStatus::Copies copies;
  copies.set_desired(replicas().copies());
  placement->CountCopies(copies);
  return copies;
}

void JobState::End(Ending how, absl::Time now) {
  if (ended()) return;
  // Batches that were still in flight came too late for the last checkpoint.
  if (how.phase == pb::JobStatus::Suspended) {
    progress = Progress::Of(committed.checkpoint());
    if (supervision.has_suspend_as()) how = Ending::From(supervision.suspend_as());
  }
  ending = pending_failure.value_or(std::move(how));
  save.reset();
  events.Add(now, pb::Event::Finished, "the job has %s",
             ending->phase == pb::JobStatus::Succeeded ? "succeeded"
             : ending->phase == pb::JobStatus::Failed  ? "failed"
                                                       : "been suspended");
}

}  // namespace shoal
