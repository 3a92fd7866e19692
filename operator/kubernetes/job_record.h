#pragma once

#include <optional>
#include <string>

#include "operator/kubernetes/client/events.h"
#include "operator/kubernetes/job_pods.h"
#include "operator/kubernetes/shoal_job.h"
#include "operator/reconciler.h"
#include "proto/kubernetes.pb.h"

namespace shoal::kubernetes {

// A job's `.status`, from which a new operator carries on. Each change of a condition is an event.
// Pure.
class JobRecord {
 public:
  JobRecord(const ShoalJob& job, const Json& stored, Events& events);

  // Takes from the spec what the status repeats. Call it first in each pass.
  void Follow(const ShoalJob& job, absl::Time now);

  // A run is the time from a start or a resumption until the pods are gone again.
  Reconciler::Past BeginRun(const std::string& default_image);
  void ShowRun(const Reconciler& run, const std::optional<PendingCause>& cause);
  void EndRun(const Reconciler& run);
  void ShowSuspended();
  void PinOutput(const std::string& location) { cluster_.set_output_location(location); }

  bool is_in_run() const { return cluster_.has_start_time(); }
  bool has_verdict() const { return Holds("SuccessCriteriaMet") || Holds("FailureTarget"); }
  bool has_run() const { return HasRun(job_); }
  std::optional<absl::Time> finished_at() const;
  const std::string& image() const { return cluster_.image(); }
  const std::string& output_location() const { return cluster_.output_location(); }
  const Reconciler::Crashes& crashes() const { return cluster_.crashes(); }

  Json ToJson() const;

  // Whether two statuses differ in more than the figures that change with every batch.
  static bool DifferBeyondProgress(Json a, Json b);

 private:
  using Condition = pb::ClusterStatus::Condition;

  void Show(const pb::JobStatus& status);
  void ShowPublishing(const pb::JobStatus::Checkpoint& published_before);
  void ShowReadiness(const Reconciler& run, const std::optional<PendingCause>& cause);
  const Condition* Find(const std::string& type) const;
  bool Holds(const std::string& type) const;
  // Returns whether its status or its reason has changed.
  bool Set(const std::string& type, bool holds, const std::string& reason,
           const std::string& message);

  Events& events_;
  pb::JobStatus job_;
  pb::ClusterStatus cluster_;
  pb::JobStatus blank_;  // What the spec alone says.
  absl::Time now_;
};

}  // namespace shoal::kubernetes
