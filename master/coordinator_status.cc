// What the Coordinator tells people and the reconciler.
#include <algorithm>

#include "lib/spec/autoscale.h"
#include "lib/spec/job_status.h"
#include "master/coordinator.h"

namespace shoal {
namespace {

using Shown = pb::JobStatus::Member;

template <typename AddDetails>
void DescribeGroup(const Members& members, int desired, pb::JobStatus::Group& group,
                   AddDetails add_details) {
  for (const auto& [id, member] : members) {
    Shown& shown = *group.add_members();
    shown.set_id(member.name());
    shown.set_state(member.staying() ? Shown::Running : Shown::Leaving);
    shown.set_pid(member.report.identity().pid());
    if (const std::string& uid = member.report.identity().uid(); !uid.empty()) shown.set_uid(uid);
    if (const std::string& address = member.report.metrics_address(); !address.empty())
      shown.set_metrics_address(address);
    add_details(member, shown);
  }
  // So that worker-10 comes after worker-9.
  std::sort(group.mutable_members()->pointer_begin(), group.mutable_members()->pointer_end(),
            [](const Shown* a, const Shown* b) {
              return std::pair(a->id().size(), a->id()) < std::pair(b->id().size(), b->id());
            });
  group.set_desired(desired);
  group.set_replicas(group.members_size());
}

}  // namespace

pb::JobStatus Coordinator::Status() const {
  pb::JobStatus status = BlankStatus(manifest_.job());
  if (ending_) {
    status.set_phase(ending_->phase);
    if (!ending_->reason.empty()) status.set_reason(ending_->reason);
    status.set_message(ending_->message);
  } else {
    status.set_phase(plan_ || placement_ || !members_.workers().empty() ? pb::JobStatus::Running
                                                                        : pb::JobStatus::Pending);
    status.set_activity(Activity());
    status.set_message(storage_warning_);
  }
  DescribeProgress(status);
  *status.mutable_evaluations() = manifest_.evaluations();
  if (manifest_.has_checkpoint()) {
    status.mutable_checkpoint()->set_number(manifest_.checkpoint().number());
    status.mutable_checkpoint()->set_model_version(VersionOf(manifest_.checkpoint()));
    status.mutable_checkpoint()->set_time(manifest_.checkpoint().time());
  }
  if (manifest_.has_best()) status.set_best_model_version(manifest_.best().version());
  ShowAutoscale(supervision_, status);
  const Members nobody;
  const auto no_details = [](const Member& /*member*/, Shown& /*shown*/) {};
  if (status.has_model_servers()) {
    DescribeGroup(ended() ? nobody : members_.servers(), status.model_servers().desired(),
                  *status.mutable_model_servers(), no_details);
  }
  DescribeGroup(ended() ? nobody : members_.workers(), replicas().workers(),
                *status.mutable_workers(), [](const Member& worker, Shown& shown) {
                  shown.set_records(worker.report.worker().totals().records());
                });
  DescribeGroup(ended() ? nobody : members_.ps(), replicas().ps(), *status.mutable_ps(),
                [&](const Member& ps, Shown& shown) {
                  shown.set_partitions(placement_ ? placement_->PartitionsOf(ps.id()) : 0);
                  shown.set_rows(ps.report.ps().rows());
                  shown.set_memory_bytes(ps.report.ps().memory_bytes());
                  if (const int64_t limit = ps.report.ps().memory_limit_bytes(); limit > 0)
                    shown.set_memory_limit_bytes(limit);
                });
  return status;
}

void Coordinator::DescribeProgress(pb::JobStatus& status) const {
  const int epochs = spec().training().epochs();
  const bool has_stopped = IsFinished(manifest_) && !manifest_.evaluations().empty();
  status.set_epoch(has_stopped ? manifest_.evaluations().rbegin()->epoch()
                               : std::min(manifest_.epochs_done() + 1, epochs));
  status.set_model_version(spec().has_data() ? shown_version_ : desk_->journal().state().version());
  const pb::Counters& counters = meter_.counters();
  if (counters.has_loss()) status.set_loss(counters.loss());
  status.mutable_gradients()->set_stale(counters.stale());
  status.mutable_gradients()->set_duplicate(counters.duplicate());
  if (counters.has_staleness()) status.mutable_gradients()->set_staleness(counters.staleness());
  status.mutable_tasks()->set_requeued(counters.requeued());
  if (stage_) status.mutable_tasks()->set_running(stage_->dealer().running());
  if (!plan_) return;

  const EpochShape shape = plan_->shape();
  const Ledger ledger(shown_ledger_);
  pb::JobStatus::Records& records = *status.mutable_records();
  const pb::TrainingSpec& training = spec().training();
  records.set_total(plan_->RecordsUpTo(std::min(
      shape.VersionAfter(epochs), training.has_max_steps() ? training.max_steps() : INT64_MAX)));
  records.set_trained(ledger.trained());
  records.set_skipped(ledger.skipped());
  records.set_per_second(ended() ? meter_.OverallRate() : meter_.RecentRate());
  status.mutable_gradients()->set_accepted(ledger.batches());
  status.mutable_tasks()->set_total(epochs * shape.tasks());
  status.mutable_tasks()->set_done(ledger.finished_splits());
}

std::string Coordinator::Activity() const {
  if (suspended_at_) return failure_ ? "saving" : "suspending";
  if (replicas().workers() == 0 && members_.workers().empty()) return "paused";
  if (!placement_)
    return spec().has_data() && !(plan_ && manifest_.rereads_source()) ? "indexing" : "restoring";
  if (placement_->routes().owners().empty()) return "restoring";
  if (MilestoneIsSaved()) return "evaluating";
  if (MilestoneIsReached()) return "saving";
  return autoscaler_.holds_training() && plan_ ? "resizing" : "training";
}

pb::PartitionMap Coordinator::Partitions() const {
  using Held = pb::PsReport::Partition;
  pb::PartitionMap map;
  map.set_partitions(spec().ps().partitions());
  if (ended()) return map;
  for (const auto& [id, ps] : members_.ps()) {
    pb::PartitionMap::Holding& holding = *map.add_holdings();
    holding.set_ps(ps.name());
    for (const Held& held : ps.report.ps().partitions()) {
      if (held.state() == Held::SERVING) holding.add_serving(held.id());
      if (held.state() == Held::LOADING) holding.add_loading(held.id());
    }
  }
  return map;
}

void Coordinator::ListSilent(pb::SupervisionReply& reply) const {
  for (const auto& [name, identity] : silent_) {
    pb::SupervisionReply::Silent& silent = *reply.add_silent();
    silent.set_id(name);
    silent.set_pid(identity.pid());
    silent.set_uid(identity.uid());
  }
}

}  // namespace shoal
