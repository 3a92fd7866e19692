#pragma once

#include <optional>
#include <string>

#include "master/autoscale/load_meter.h"
#include "master/autoscale/speed_sampler.h"
#include "master/autoscale/stragglers.h"
#include "master/autoscale/worker_search.h"
#include "master/event_log.h"
#include "master/membership/membership.h"
#include "proto/spec.pb.h"
#include "proto/status.pb.h"

namespace shoal {

// Decides how many workers and ps a job should have, and tells each decision as an event. Pure.
//
// For speed it changes one thing at a time, and keeps the change only if the job is then measured
// to be faster. Memory cannot wait for that, and comes first.
class Autoscaler {
 public:
  struct Observation {
    const Members& workers;
    const Members& ps;
    bool is_training;  // As opposed to restoring, evaluating and so on.
    SpeedSampler::Progress progress;
    absl::Time now;
    std::optional<bool> is_behind;    // As in Workload.
    bool are_copies_at_rest = false;  // As in Placement.
  };

  // `earlier` is what an earlier master had come to, if any.
  Autoscaler(const pb::JobSpec& spec, pb::Scale earlier, EventLog& events);

  // Takes the bounds, and the counts of the roles that have none. A role that has just been given
  // bounds starts from its count in `supervision`.
  void OnSupervision(const pb::Supervision& supervision, absl::Time now);

  // Call it many times a second. Returns a worker that is to be replaced, if there is one.
  std::optional<MemberId> Update(const Observation& seen);

  // Of both roles, whether they are autoscaled or not.
  const pb::Scale& replicas() const { return replicas_; }

  // Without those that are on trial.
  int ps_to_keep() const { return ps_trial_ ? ps_trial_->from : replicas_.ps(); }

  bool is_on() const { return worker_bounds_ || ps_bounds_; }

  // Whether the ps have memory limits, so that fewer of them might not hold the model.
  bool NeedsEveryPs(const Members& ps) const;

  // Until the ps that it has asked for hold their share, more rows might not fit.
  bool holds_training() const { return holds_training_; }

 private:
  struct PsTrial {
    int from;
    double rate;
  };

  void ScaleForMemory(const Observation& seen, bool is_spread);
  void GiveUpOnTheMissing(int live_workers, int live_ps, absl::Time now);
  void GiveBackIdleWorkers(const Observation& seen);
  void ScaleForSpeed(const Measurement& measurement, const Observation& seen);
  // Whether the ps stay as they are.
  bool JudgePsTrial(const Measurement& measurement, const Observation& seen);
  void EndFailedPsTrial(int ps, const std::string& reason, absl::Time now);
  WorkerCounts WorkerCountsFor(const Members& workers) const;
  int MostPs() const { return std::min(partitions_, ps_bounds_->max_replicas()); }
  void SetWorkers(int workers, const std::string& reason, absl::Time now);
  void SetPs(int ps, const std::string& reason, absl::Time now);

  const int partitions_;
  const std::optional<int> lanes_;
  const absl::Duration patience_;  // For processes that it has asked for.
  EventLog& events_;
  pb::Scale earlier_;

  std::optional<pb::AutoscaleSpec> worker_bounds_;
  std::optional<pb::AutoscaleSpec> ps_bounds_;
  pb::Scale replicas_;
  absl::Time changed_at_;

  SpeedSampler sampler_;
  LoadMeter load_;
  WorkerSearch search_;
  Stragglers stragglers_;
  std::optional<PsTrial> ps_trial_;
  int ps_trial_pause_ = 0;  // Measurements until the next such trial.
  int failed_ps_trials_ = 0;

  bool holds_training_ = false;
  bool has_warned_ = false;  // That the most ps are not enough.
};

}  // namespace shoal
