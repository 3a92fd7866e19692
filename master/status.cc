#include "master/status.h"

#include <algorithm>

#include <climits>
#include "lib/spec/autoscale.h"
#include "lib/spec/job_status.h"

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

void DescribeMembers(const JobState& job, pb::JobStatus& status) {
  const Members nobody;
  const auto no_details = [](const Member& /*member*/, Shown& /*shown*/) {};
  if (status.has_model_servers()) {
    DescribeGroup(job.ended() ? nobody : job.members.servers(), status.model_servers().desired(),
                  *status.mutable_model_servers(), no_details);
  }
  DescribeGroup(job.ended() ? nobody : job.members.workers(), job.replicas().workers(),
                *status.mutable_workers(), [](const Member& worker, Shown& shown) {
                  shown.set_records(worker.report.worker().totals().records());
                });
  DescribeGroup(job.ended() ? nobody : job.members.ps(), job.replicas().ps(), *status.mutable_ps(),
                [&](const Member& ps, Shown& shown) {
                  shown.set_partitions(job.placement ? job.placement->PartitionsOf(ps.id()) : 0);
                  if (job.placement && job.replicas().copies() > 1)
                    shown.set_second_copies(job.placement->SecondCopiesOn(ps.id()));
                  shown.set_rows(ps.report.ps().rows());
                  shown.set_memory_bytes(ps.report.ps().memory_bytes());
                  if (const int64_t limit = ps.report.ps().memory_limit_bytes(); limit > 0)
                    shown.set_memory_limit_bytes(limit);
                });
}

void DescribeCounters(const pb::Counters& counters, pb::JobStatus& status) {
  if (counters.has_loss()) status.set_loss(counters.loss());
  status.mutable_gradients()->set_stale(counters.stale());
  status.mutable_gradients()->set_duplicate(counters.duplicate());
  if (counters.has_staleness()) status.mutable_gradients()->set_staleness(counters.staleness());
  status.mutable_tasks()->set_requeued(counters.requeued());
}

void DescribeStored(const pb::CommitRecord& commit_record, pb::JobStatus& status) {
  if (commit_record.has_checkpoint()) {
    status.mutable_checkpoint()->set_number(commit_record.checkpoint().number());
    status.mutable_checkpoint()->set_model_version(VersionOf(commit_record.checkpoint()));
    status.mutable_checkpoint()->set_time(commit_record.checkpoint().time());
  }
  if (commit_record.has_best()) status.set_best_model_version(commit_record.best().version());
}

// Empty unless some partitions have one copy where they should have two, and none is on its way.
std::string WhyTooFewCopies(const JobState& job, const pb::JobStatus::Copies& copies) {
  if (copies.single() == copies.coming()) return "";
  const int staying = CountStaying(job.members.ps());
  const char* why = job.replicas().ps() == 1 ? "two copies need two ps; raise spec.ps.replicas"
                    : staying < job.replicas().ps() ? "the job is short of ps"
                    : job.placement->has_failed_to_copy()
                        ? "copying fails; the events say why"
                        : "the ps have no memory for more; raise their limit or their number";
  return absl::StrFormat("%s only one copy, since %s",
                         copies.single() == 1
                             ? "1 partition has"
                             : absl::StrFormat("%d partitions have", copies.single()),
                         why);
}

}  // namespace

pb::JobStatus StatusOf(const JobState& job, const Workload& workload, const std::string& message,
                       int most_evaluations) {
  pb::JobStatus status = BlankStatus(job.committed.job());
  workload.DescribeProgress(status);
  DescribeCounters(job.stats.counters(), status);
  DescribeStored(job.committed, status);
  job.evaluations.Describe(job.committed, job.ended() ? INT_MAX : most_evaluations, status);
  ShowAutoscale(job.supervision, status);
  DescribeMembers(job, status);
  if (job.ending) {
    status.set_phase(job.ending->phase);
    if (!job.ending->reason.empty()) status.set_reason(job.ending->reason);
    status.set_message(job.ending->message);
    return status;
  }
  const bool has_begun =
      status.records().total() > 0 || job.placement || !job.members.workers().empty();
  status.set_phase(has_begun ? pb::JobStatus::Running : pb::JobStatus::Pending);
  status.set_activity(std::string(ActivityOf(job, workload)));
  status.set_message(message);
  if (const auto copies = job.Copies()) {
    *status.mutable_copies() = *copies;
    if (message.empty()) status.set_message(WhyTooFewCopies(job, *copies));
  }
  if (Stage* stage = workload.stage())
    status.mutable_tasks()->set_running(stage->scheduler().running());
  return status;
}

std::string_view ActivityOf(const JobState& job, const Workload& workload) {
  if (job.stopping_since) return job.pending_failure ? "saving" : "suspending";
  if (job.replicas().workers() == 0 && job.members.workers().empty()) return "paused";
  if (job.placement && job.placement->routes().owners().empty()) return "restoring";
  return workload.Activity();
}

pb::PartitionMap PartitionMapOf(const JobState& job) {
  using Held = pb::PsReport::Partition;
  pb::PartitionMap map;
  map.set_partitions(job.spec().ps().partitions());
  if (job.ended()) return map;
  for (const auto& [id, ps] : job.members.ps()) {
    pb::PartitionMap::Holding& holding = *map.add_holdings();
    holding.set_ps(ps.name());
    for (const Held& held : ps.report.ps().partitions()) {
      if (held.state() == Held::SERVING) holding.add_serving(held.id());
      if (held.state() == Held::LOADING) holding.add_loading(held.id());
      if (held.state() == Held::FOLLOWING) holding.add_following(held.id());
    }
  }
  return map;
}

}  // namespace shoal
