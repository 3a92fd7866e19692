// All are gauges, since a job's counts go down when it returns to a checkpoint.
#include "master/web/metrics.h"

#include <nlohmann/json.hpp>

#include "lib/base/clock.h"
#include "lib/base/proto_json.h"
#include "lib/metrics/metric_set.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;
using pb::JobStatus;

// By the names that pods have in their label shoal.dev/role.
std::vector<std::pair<const char*, const JobStatus::Group*>> RolesOf(const JobStatus& status) {
  std::vector<std::pair<const char*, const JobStatus::Group*>> roles = {
      {"worker", &status.workers()}, {"ps", &status.ps()}};
  if (status.has_model_servers()) roles.emplace_back("model-server", &status.model_servers());
  return roles;
}

void AddLife(const JobStatus& status, MetricSet& set) {
  set.Show("info", "The job's name, what it is doing, and why it failed.", 1,
           {{"name", status.name()}, {"activity", status.activity()}, {"reason", status.reason()}});
  for (int phase = JobStatus::Phase_MIN; phase <= JobStatus::Phase_MAX; ++phase) {
    set.Show("phase", "1 for the phase that the job is in.", status.phase() == phase ? 1 : 0,
             {{"phase", JobStatus::Phase_Name(phase)}});
  }
  set.Show("master_restarts", "How many masters came before this one.", status.master().restarts());
  for (const auto& [role, group] : RolesOf(status)) {
    const prometheus::Labels labels = {{"group", role}};
    set.Show("replicas", "The live processes.", group->replicas(), labels);
    set.Show("desired_replicas", "How many there should be.", group->desired(), labels);
    if (!group->has_autoscale()) continue;
    set.Show("min_replicas", "The fewest that the autoscaler may choose.",
             group->autoscale().min_replicas(), labels);
    set.Show("max_replicas", "The most that the autoscaler may choose.",
             group->autoscale().max_replicas(), labels);
  }
}

void AddCopies(const JobStatus::Copies& copies, MetricSet& set) {
  set.Show("desired_copies", "How many copies each partition should have.", copies.desired());
  set.Show("single_copy_partitions", "The partitions that have only one.", copies.single());
}

void AddProgress(const JobStatus& status, MetricSet& set) {
  set.Show("model_version", "The batches or steps that every partition has absorbed.",
           status.model_version());
  if (!status.has_stream()) {
    set.Show("epoch", "The current one, from 1.", status.epoch());
    set.Show("epochs", "How many there will be.", status.epochs());
  }
  if (status.has_loss()) set.Show("loss", "A moving average for each record.", status.loss());

  const JobStatus::Records& records = status.records();
  set.Show("records", "The records of all epochs.", records.total());
  set.Show("trained_records", "Those that every partition has absorbed.", records.trained());
  set.Show("skipped_records", "Those left out as bad, as unlabelled or by sampling.",
           records.skipped());
  set.Show("records_per_second", "The recent rate of training.", records.per_second());

  const JobStatus::Tasks& tasks = status.tasks();
  set.Show("tasks", "The tasks of all epochs.", tasks.total());
  set.Show("done_tasks", "Those that every partition has absorbed.", tasks.done());
  set.Show("running_tasks", "Those that workers hold.", tasks.running());
  set.Show("requeued_tasks", "Those taken back from workers.", tasks.requeued());

  const JobStatus::Gradients& gradients = status.gradients();
  for (const auto& [outcome, count] : {std::pair("accepted", gradients.accepted()),
                                       {"stale", gradients.stale()},
                                       {"duplicate", gradients.duplicate()}})
    set.Show("gradients", "The gradients so far, by outcome.", count, {{"outcome", outcome}});
  if (gradients.has_staleness()) {
    set.Show("staleness", "A moving average of the versions by which gradients lag.",
             gradients.staleness());
  }
}

void AddCheckpoint(const JobStatus::Checkpoint& checkpoint, MetricSet& set) {
  set.Show("checkpoint", "The number of the newest checkpoint.", checkpoint.number());
  set.Show("checkpoint_model_version", "The version that it holds.", checkpoint.model_version());
  set.Show("checkpoint_timestamp_seconds", "When it was saved.",
           absl::ToUnixSeconds(ParseTimestamp(checkpoint.time()).value_or(absl::UnixEpoch())));
}

// `Scored` is an Evaluation or a StreamStatus.
template <typename Scored>
void AddResults(const Scored& scored, const std::string& name, MetricSet& set) {
  const Json results = ToJson(scored.metrics());
  for (const auto& [metric, value] : results.items())
    set.Show(name, "The newest results.", value.template get<double>(), {{"metric", metric}});
  for (const auto& [head, metrics] : scored.heads()) {
    const Json own = ToJson(metrics);
    for (const auto& [metric, value] : own.items()) {
      set.Show("head_" + name, "The newest results of each head.", value.template get<double>(),
               {{"head", head}, {"metric", metric}});
    }
  }
}

void AddEvaluation(const pb::Evaluation& evaluation, MetricSet& set) {
  set.Show("evaluation_model_version", "The version that was last evaluated.",
           evaluation.model_version());
  AddResults(evaluation, "evaluation", set);
}

void AddStream(const pb::StreamStatus& stream, MetricSet& set) {
  set.Show("lag_records", "The records that have arrived and are not trained.",
           stream.lag_records());
  set.Show("lag_seconds", "How long ago the oldest of them arrived.", stream.lag_seconds());
  set.Show("held_back", "1 while the gate holds the model back.", stream.has_held_back() ? 1 : 0);
  AddResults(stream, "window", set);
  if (!stream.has_published()) return;
  set.Show("published_checkpoint", "The number of the checkpoint that servers follow.",
           stream.published().number());
  set.Show("published_model_version", "The version that it holds.",
           stream.published().model_version());
}

}  // namespace

HttpResponse MetricsOf(const JobStatus& status) {
  MetricSet set("shoal_job_");
  AddLife(status, set);
  AddProgress(status, set);
  if (status.has_copies()) AddCopies(status.copies(), set);
  if (status.has_checkpoint()) AddCheckpoint(status.checkpoint(), set);
  if (!status.evaluations().empty()) AddEvaluation(*status.evaluations().rbegin(), set);
  if (status.has_stream()) AddStream(status.stream(), set);
  return set.Scrape();
}

HttpResponse ScrapeTargetsOf(const JobStatus& status, const std::string& master) {
  Json targets = Json::array();
  const auto add = [&](const std::string& address, const char* role, const std::string& member) {
    if (address.empty()) return;
    targets.push_back(
        {{"targets", Json::array({address})},
         {"labels", {{"shoal_job", status.name()}, {"role", role}, {"member", member}}}});
  };
  add(master, "master", "master");
  for (const auto& [role, group] : RolesOf(status)) {
    for (const JobStatus::Member& member : group->members())
      add(member.metrics_address(), role, member.id());
  }
  return {.body = Dump(targets) + "\n"};
}

}  // namespace shoal
