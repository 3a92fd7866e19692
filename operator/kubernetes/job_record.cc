#include "operator/kubernetes/job_record.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lib/base/clock.h"
#include "lib/base/proto_json.h"
#include "lib/base/text.h"

namespace shoal::kubernetes {
namespace {

constexpr int kEvaluationsShown = 100;

// Kubernetes refuses a large object, and a status that is refused tells nothing.
std::string Shortened(const std::string& message) {
  constexpr size_t kLongest = 4000;
  return absl::StrCat(PrintableLines(message.substr(0, kLongest)),
                      message.size() > kLongest ? "..." : "");
}

// The autoscaler's count is kept in the status alone.
void FollowSpec(const pb::JobStatus::Group& wanted, pb::JobStatus::Group& shown) {
  if (wanted.has_autoscale()) {
    *shown.mutable_autoscale() = wanted.autoscale();
  } else {
    shown.clear_autoscale();
    shown.set_desired(wanted.desired());
  }
}

std::string ShareDone(const pb::JobStatus::Records& records) {
  const double done =
      (static_cast<double>(records.trained()) + static_cast<double>(records.skipped())) /
      std::max(1.0, static_cast<double>(records.total()));
  return absl::StrFormat("%.0f%%", std::floor(100 * done));
}

// Such as HeldBack,lag=1m5s,auc=0.7675. It has no spaces, which would split a row of `kubectl get`.
std::string StreamProgress(const pb::StreamStatus& stream, bool is_lag_known) {
  std::vector<std::string> parts;
  if (stream.has_held_back()) parts.emplace_back(kHeldBack);
  if (is_lag_known) {
    const absl::Duration lag = absl::Seconds(std::round(stream.lag_seconds()));
    parts.push_back("lag=" + (lag > absl::ZeroDuration() ? absl::FormatDuration(lag) : "0s"));
  }
  const Json metrics = shoal::ToJson(stream.metrics());
  for (const char* name : {"auc", "accuracy", "rmse", "logLoss"}) {
    if (!At(metrics, name).is_number()) continue;
    parts.push_back(absl::StrFormat("%s=%.4g", name, metrics[name].get<double>()));
    break;
  }
  return parts.empty() ? "-" : absl::StrJoin(parts, ",");
}

}  // namespace

JobRecord::JobRecord(const ShoalJob& job, const Json& stored, Events& events)
    : events_(events), job_(BlankStatus(job.settings())) {
  if (stored.contains("phase")) {
    FromOwnJsonText(Dump(stored), job_).IgnoreError();  // The CRD's schema has checked it.
    FromOwnJsonText(Dump(stored), cluster_).IgnoreError();
  }
  cluster_.set_selector(absl::StrCat(kJobUidLabel, "=", job.uid(), ",", kRoleLabel, "=worker"));
}

void JobRecord::Follow(const ShoalJob& job, absl::Time now) {
  now_ = now;
  blank_ = BlankStatus(job.settings());
  // The settings leave spec.data out.
  if (At(job.spec(), "data").contains("stream")) blank_.mutable_stream();
  cluster_.set_observed_generation(job.generation());
}

Reconciler::Past JobRecord::BeginRun(const std::string& default_image) {
  if (cluster_.image().empty()) cluster_.set_image(default_image);
  if (!is_in_run()) {
    cluster_.set_start_time(FormatTimestamp(now_));
    job_.set_phase(pb::JobStatus::Pending);
    job_.set_activity(kStarting);
    if (Holds("Suspended")) {
      Set("Suspended", false, "Resumed", "");
      events_.Note("Resumed", "the job is resumed");
    }
  }
  Reconciler::Past past{.status = job_,
                        .crashes = cluster_.crashes(),
                        .started = ParseTimestamp(cluster_.start_time())};
  past.status.clear_message();
  if (Holds("SuccessCriteriaMet")) past.status = Ended(job_, pb::JobStatus::Succeeded, "", "");
  if (const Condition* failure = Find("FailureTarget"))
    past.status = Ended(job_, pb::JobStatus::Failed, failure->reason(), failure->message());
  return past;
}

void JobRecord::ShowRun(const Reconciler& run, const std::optional<PendingCause>& cause) {
  const pb::JobStatus& status = run.status();
  const pb::JobStatus::Phase before = job_.phase();
  const pb::JobStatus::Checkpoint published = job_.stream().published();
  Show(status);
  if (job_.stream().has_published() || job_.stream().has_held_back()) ShowPublishing(published);
  *cluster_.mutable_crashes() = run.supervision().crashes();
  // Once it has run, a new master's first moments do not make it Pending again.
  if (before == pb::JobStatus::Running || HasEnded(status)) job_.set_phase(before);

  if (HasEnded(status)) {  // The phase follows when the pods are gone.
    job_.set_activity("stopping");
    if (status.phase() == pb::JobStatus::Suspended) job_.clear_message();
    const bool has_more_epochs =
        !has_verdict() && HasFinalModel(status) && status.epochs() < blank_.epochs();
    if (has_more_epochs) job_.clear_reason();
    if (status.phase() == pb::JobStatus::Failed && !has_more_epochs)
      Set("FailureTarget", true, status.reason(), status.message());
    if (status.phase() == pb::JobStatus::Succeeded && !has_more_epochs)
      Set("SuccessCriteriaMet", true, "Trained", "");
    if (Holds("PodsReady")) Set("PodsReady", false, "Stopped", "");
  } else {
    ShowReadiness(run, cause);
  }
}

// A stream publishes every second, so only a change of course is an event.
void JobRecord::ShowPublishing(const pb::JobStatus::Checkpoint& published_before) {
  const pb::StreamStatus& stream = job_.stream();
  if (stream.has_held_back()) {
    if (Set(kHeldBack, true, "BrokeAway", stream.held_back()))
      events_.Warn(kHeldBack, "the model is held back, since " + stream.held_back());
    return;
  }
  const pb::JobStatus::Checkpoint& published = stream.published();
  const bool was_held_back = Holds(kHeldBack);
  const bool went_back = published.model_version() < published_before.model_version();
  Set(kHeldBack, false, "Published", "");
  if (!was_held_back && !went_back) return;
  events_.Note("Published",
               absl::StrFormat("checkpoint %d is published, %s version %d%s", published.number(),
                               went_back ? "which goes back to" : "at", published.model_version(),
                               was_held_back ? ", and nothing is held back any more" : ""));
}

void JobRecord::ShowReadiness(const Reconciler& run, const std::optional<PendingCause>& cause) {
  // Without a master, the last status would go on saying that the job trains.
  const bool has_master = run.has_master();
  if (!has_master && run.status().activity() != kStarting) job_.clear_message();
  if (!has_master) job_.set_activity(kStarting);
  if (cause) {
    const std::string message = Shortened(cause->message);
    job_.set_message(job_.message().empty() ? message : Shortened(message + "; " + job_.message()));
    if (Set("PodsReady", false, cause->reason, message)) events_.Warn(cause->reason, message);
  } else if (!has_master && has_run()) {
    if (job_.message().empty()) job_.set_message("waiting for a master");
    Set("PodsReady", false, "NoMaster", job_.message());
  } else {
    const bool whole = has_master && job_.workers().replicas() >= job_.workers().desired() &&
                       job_.ps().replicas() >= job_.ps().desired();
    Set("PodsReady", whole, whole ? "AllJoined" : "Starting", "");
  }
}

void JobRecord::EndRun(const Reconciler& run) {
  ShowRun(run, std::nullopt);
  job_.clear_activity();
  if (Find("PodsReady") != nullptr) Set("PodsReady", false, "Stopped", "");
  if (!has_verdict()) return cluster_.clear_start_time();  // Suspended, or given more epochs.

  const bool failed = Holds("FailureTarget");
  const std::string reason = failed ? job_.reason() : "Trained";
  job_.set_phase(run.status().phase());
  cluster_.set_completion_time(FormatTimestamp(now_));
  Set(failed ? "Failed" : "Complete", true, reason, job_.message());
  Set("Finished", true, reason, job_.message());
  if (failed) return events_.Warn(reason, job_.message());
  events_.Note("Completed", "the job has succeeded");
}

void JobRecord::ShowSuspended() {
  Show(Ended(job_, pb::JobStatus::Suspended, "", "set spec.suspend to false to run it"));
  job_.set_phase(pb::JobStatus::Suspended);
  cluster_.clear_start_time();
  if (Set("Suspended", true, "Suspended", job_.message()))
    events_.Note("Suspended", "the job is suspended");
}

void JobRecord::Show(const pb::JobStatus& status) {
  // A new master knows nothing until it has read its output, which is no reason to forget.
  if (HasRun(status) || !HasRun(job_)) {
    job_ = status;
  } else {
    job_.set_activity(status.activity());
    *job_.mutable_workers() = status.workers();
    *job_.mutable_ps() = status.ps();
    if (status.has_reason()) job_.set_reason(status.reason());
  }
  job_.set_message(Shortened(status.message()));
  if (!HasFinalModel(status)) job_.set_epochs(blank_.epochs());
  FollowSpec(blank_.workers(), *job_.mutable_workers());
  FollowSpec(blank_.ps(), *job_.mutable_ps());
  // `kubectl get` prints every digit.
  if (double loss = 0;
      job_.has_loss() && absl::SimpleAtod(absl::StrFormat("%.4g", job_.loss()), &loss))
    job_.set_loss(loss);
  job_.mutable_master()->clear_pid();
  for (pb::JobStatus::Group* group : GroupsOf(job_)) group->clear_members();
  job_.mutable_evaluations()->DeleteSubrange(
      0, std::max(0, job_.evaluations_size() - kEvaluationsShown));
  for (pb::Evaluation& evaluation : *job_.mutable_evaluations()) DropDetails(evaluation);
  cluster_.set_progress(blank_.has_stream()
                            ? StreamProgress(job_.stream(), HasRun(status) && !HasEnded(status))
                            : ShareDone(job_.records()));
}

std::optional<absl::Time> JobRecord::finished_at() const {
  return ParseTimestamp(cluster_.completion_time());
}

Json JobRecord::ToJson() const {
  Json json = shoal::ToJson(job_);
  json.update(shoal::ToJson(cluster_));
  for (const char* group : {"workers", "ps", "modelServers"}) {
    if (json.contains(group)) json[group].erase("members");
  }
  return json;
}

bool JobRecord::DifferBeyondProgress(Json a, Json b) {
  for (Json* status : {&a, &b}) {
    if (!status->is_object()) return true;
    for (const char* key : {"modelVersion", "epoch", "loss", "records", "tasks", "gradients",
                            "evaluations", "checkpoint", "stream", "progress", "activity"})
      status->erase(key);
  }
  return a != b;
}

const JobRecord::Condition* JobRecord::Find(const std::string& type) const {
  const auto found = std::ranges::find(cluster_.conditions(), type, &Condition::type);
  return found == cluster_.conditions().end() ? nullptr : &*found;
}

bool JobRecord::Holds(const std::string& type) const {
  const Condition* condition = Find(type);
  return condition != nullptr && condition->status() == "True";
}

bool JobRecord::Set(const std::string& type, bool holds, const std::string& reason,
                    const std::string& message) {
  auto& all = *cluster_.mutable_conditions();
  const auto found = std::ranges::find(all, type, &Condition::type);
  Condition& condition = found == all.end() ? *all.Add() : *found;
  const std::string status = holds ? "True" : "False";
  const bool changed = condition.status() != status || condition.reason() != reason;
  if (condition.status() != status) condition.set_last_transition_time(FormatTimestamp(now_));
  condition.set_type(type);
  condition.set_status(status);
  condition.set_reason(reason);
  condition.set_message(Shortened(message));
  condition.set_observed_generation(cluster_.observed_generation());
  return changed;
}

}  // namespace shoal::kubernetes
