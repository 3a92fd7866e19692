#include "master/autoscale/autoscaler.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "lib/base/text.h"
#include "lib/spec/epoch_shape.h"
#include "lib/spec/spec.h"
#include "master/autoscale/steps.h"

namespace shoal {
namespace {

// Shares of a ps's room for the model. The rest is for indexes, which all double at about the same
// time, and for rows that change while they are being saved.
constexpr double kAimedAt = 0.45;
constexpr double kTimeToAdd = 0.6;
constexpr double kTimeToHold = 0.75;

constexpr double kMuchWaiting = 0.4;
constexpr int kLeasesOfPatience = 30;

struct Fullest {
  std::string name;
  double share = 0;
};

Fullest FullestOf(const Members& ps) {
  Fullest fullest;
  for (const auto& [id, member] : ps) {
    const std::optional<int64_t> room = member.RoomForModel();
    if (!room) continue;
    const double share =
        static_cast<double>(member.report.ps().memory_bytes()) / static_cast<double>(*room);
    if (share >= fullest.share) fullest = {member.name(), share};
  }
  return fullest;
}

// Then the reports of their memory are from after the last move.
bool IsSpreadOver(int count, const Autoscaler::Observation& seen) {
  return seen.are_copies_at_rest && std::ssize(seen.ps) == count && CountStaying(seen.ps) == count;
}

// By how much the ps' memory would grow if they had all the copies that they should.
double GrowthTo(int copies, const Members& ps) {
  int held = 0;
  for (const auto& [id, member] : ps) held += member.report.ps().partitions_size();
  return std::max(1.0, static_cast<double>(copies) / std::max(1, held));
}

std::string Change(int from, int to, const std::string& counted) {
  return from == to ? "staying at " + counted : absl::StrFormat("from %d to %s", from, counted);
}

// Returns whether they have changed.
bool TakeBounds(bool is_given, pb::AutoscaleSpec given, std::optional<pb::AutoscaleSpec>& bounds) {
  given.set_max_replicas(std::max({1, given.min_replicas(), given.max_replicas()}));
  const auto before = std::exchange(bounds, is_given ? std::optional(given) : std::nullopt);
  return before.has_value() != is_given ||
         (is_given && before->SerializeAsString() != given.SerializeAsString());
}

}  // namespace

Autoscaler::Autoscaler(const pb::JobSpec& spec, pb::Scale earlier, EventLog& events)
    : partitions_(spec.ps().partitions()),
      lanes_(IsSync(spec) ? std::optional(spec.training().batches_per_step()) : std::nullopt),
      patience_(kLeasesOfPatience * LeaseOf(spec)),
      events_(events),
      earlier_(std::move(earlier)),
      sampler_(LeaseOf(spec) / 2, IsSync(spec)),
      load_(3 * LeaseOf(spec)) {
  replicas_.set_workers(spec.worker().replicas());
  replicas_.set_ps(spec.ps().replicas());
  replicas_.set_copies(spec.ps().copies());
  if (!spec.ps().has_autoscale()) earlier_.clear_ps();
  replicas_.set_ps(std::max(replicas_.ps(), earlier_.ps()));
}

void Autoscaler::OnSupervision(const pb::Supervision& supervision, absl::Time now) {
  const pb::Scale before = replicas_;
  const pb::Scale& given = supervision.replicas();
  const bool had_ps_bounds = ps_bounds_.has_value();
  if (!worker_bounds_ || !supervision.has_worker_autoscale())
    replicas_.set_workers(given.workers());
  if (!ps_bounds_ || !supervision.has_ps_autoscale()) replicas_.set_ps(given.ps());
  if (given.has_copies()) replicas_.set_copies(given.copies());
  const bool workers_edited = TakeBounds(supervision.has_worker_autoscale(),
                                         supervision.worker_autoscale(), worker_bounds_);
  const bool ps_edited =
      TakeBounds(supervision.has_ps_autoscale(), supervision.ps_autoscale(), ps_bounds_);
  if (ps_bounds_ && !had_ps_bounds) {
    replicas_.set_ps(std::max(given.ps(), earlier_.ps()));
    earlier_.clear_ps();
  }

  if (const int workers = replicas_.workers();
      worker_bounds_ && Bounded(workers, *worker_bounds_) != workers)
    SetWorkers(Bounded(workers, *worker_bounds_), "spec.worker.autoscale asks for it", now);
  if (ps_bounds_) {
    const int ps = std::min(partitions_, Bounded(replicas_.ps(), *ps_bounds_));
    if (ps != replicas_.ps()) SetPs(ps, "spec.ps.autoscale asks for it", now);
    if (const int fewest = std::min(replicas_.copies(), MostPs()); ps < fewest)
      SetPs(fewest, "each copy of a partition needs a ps of its own", now);
  }
  if (workers_edited || ps_edited || replicas_.workers() != before.workers() ||
      replicas_.ps() != before.ps() || replicas_.copies() != before.copies()) {
    changed_at_ = now;
    sampler_.Restart();
    search_.Reopen();
    ps_trial_.reset();
    ps_trial_pause_ = 0;
    holds_training_ = holds_training_ && ps_bounds_;
    has_warned_ = false;
  }
}

std::optional<MemberId> Autoscaler::Update(const Observation& seen) {
  if (!is_on()) return std::nullopt;
  const int ps_wanted = replicas_.ps();
  const bool is_spread = IsSpreadOver(ps_wanted, seen);
  // A ps that was deleted by force may live on as one too many, which is no reason to wait.
  const int ps_present = std::max(ps_wanted, static_cast<int>(seen.ps.size()));
  if (ps_bounds_) ScaleForMemory(seen, IsSpreadOver(ps_present, seen));

  // In a large job some worker is always being replaced.
  const int workers = CountStaying(seen.workers);
  const bool is_whole = is_spread && replicas_.ps() == ps_wanted &&
                        std::abs(workers - replicas_.workers()) <= replicas_.workers() / 20;
  // Until the first worker has come, nothing says how long the others should take.
  if (is_whole || workers == 0) changed_at_ = seen.now;
  if (seen.now > changed_at_ + patience_)
    GiveUpOnTheMissing(workers, CountStaying(seen.ps), seen.now);
  const bool keeps_up = seen.is_behind == false;
  if (!is_whole || !keeps_up) load_.Restart();
  if (is_whole && keeps_up) GiveBackIdleWorkers(seen);
  if (!is_whole || !seen.is_training || keeps_up) {
    sampler_.Pause();
    return std::nullopt;
  }
  const std::optional<Measurement> measurement =
      sampler_.Observe(seen.workers, seen.progress, seen.now);
  if (!measurement || measurement->rate <= 0) return std::nullopt;
  if (const auto slow = worker_bounds_ ? stragglers_.OnMeasurement(*measurement) : std::nullopt) {
    events_.Add(seen.now, pb::Event::Autoscaled,
                "replacing %s: it takes %.1f times as long over a batch as the others, and has "
                "been slow in %d measurements in a row",
                seen.workers.at(slow->worker).name(), slow->slowness, slow->measurements);
    sampler_.Restart();
    return slow->worker;
  }
  ScaleForSpeed(*measurement, seen);
  return std::nullopt;
}

bool Autoscaler::NeedsEveryPs(const Members& ps) const {
  return (ps_bounds_ || earlier_.has_ps()) && !FullestOf(ps).name.empty();
}

void Autoscaler::ScaleForMemory(const Observation& seen, bool is_spread) {
  const Fullest fullest = FullestOf(seen.ps);
  const int ps = replicas_.ps();
  const double needed = fullest.share * GrowthTo(replicas_.copies() * partitions_, seen.ps);
  const bool adds = is_spread && needed >= kTimeToAdd && ps < MostPs();
  const std::string state =
      needed < kTimeToAdd
          ? ""
          : absl::StrFormat("%s has used %.0f%% of the memory that its limit leaves for the model",
                            fullest.name, 100 * fullest.share);
  if (adds) {
    ps_trial_.reset();
    search_.Reopen();
    SetPs(std::min(MostPs(), static_cast<int>(std::ceil(ps * needed / kAimedAt))),
          needed > fullest.share ? state + ", and second copies need more" : state, seen.now);
  }
  const bool help_is_coming = adds || !is_spread;
  const bool is_tight = fullest.share >= kTimeToHold;
  if (help_is_coming && is_tight && !holds_training_) {
    events_.Add(seen.now, pb::Event::Autoscaled, "training waits for more ps: %s", state);
  }
  holds_training_ =
      help_is_coming && (is_tight || (holds_training_ && fullest.share >= kTimeToAdd));
  if (!help_is_coming && is_tight && !std::exchange(has_warned_, true)) {
    events_.Add(seen.now, pb::Event::Warning, "%s, and there can be no more ps; raise %s", state,
                ps < partitions_ ? "spec.ps.autoscale.maxReplicas" : "their memory limit");
  }
}

// Except on ps that are there for their memory, and on the fewest workers.
void Autoscaler::GiveUpOnTheMissing(int live_workers, int live_ps, absl::Time now) {
  const std::string reason = "the others have not come in " + absl::FormatDuration(patience_);
  if (ps_trial_ && live_ps < replicas_.ps()) {
    EndFailedPsTrial(std::max(live_ps, ps_trial_->from), reason, now);
  } else if (worker_bounds_ && live_ps >= replicas_.ps() &&
             Bounded(live_workers, *worker_bounds_) < replicas_.workers()) {
    SetWorkers(Bounded(live_workers, *worker_bounds_), reason, now);
    search_.GiveUp(replicas_.workers());
  }
}

// The rate of a job that keeps up says nothing of what it could do, so the search for more workers
// begins anew whenever it falls behind.
void Autoscaler::GiveBackIdleWorkers(const Observation& seen) {
  constexpr double kBusyShareAimedAt = 0.6;
  search_.Reopen();
  sampler_.Restart();
  ps_trial_.reset();
  const std::optional<double> load = load_.Observe(seen.workers, seen.now);
  if (!load || !worker_bounds_) return;
  const int workers = replicas_.workers();
  const int enough =
      Bounded(std::max(workers / 2, static_cast<int>(std::ceil(*load / kBusyShareAimedAt))),
              *worker_bounds_);
  if (enough >= workers) return;
  SetWorkers(
      enough,
      absl::StrFormat("the job keeps up with its stream, and they are busy for %.0f%% of the time",
                      100 * *load / workers),
      seen.now);
}

// The ps are tried where workers stop paying, and before those are taken back: it takes both to
// show what more ps can do.
void Autoscaler::ScaleForSpeed(const Measurement& measurement, const Observation& seen) {
  if (ps_trial_ && !JudgePsTrial(measurement, seen)) return;
  const int workers = replicas_.workers();
  const WorkerCounts candidates = WorkerCountsFor(seen.workers);
  ps_trial_pause_ = std::max(0, ps_trial_pause_ - 1);
  if (ps_bounds_ && ps_trial_pause_ == 0 && replicas_.ps() < MostPs() &&
      measurement.waiting >= kMuchWaiting &&
      !search_.WantsMore(workers, measurement.rate, candidates)) {
    ps_trial_ = {replicas_.ps(), measurement.rate};
    return SetPs(std::min(MostPs(), HalfAsManyAgain(replicas_.ps())),
                 absl::StrFormat("the workers spend %.0f%% of their time waiting for the ps",
                                 100 * measurement.waiting),
                 seen.now);
  }
  if (const auto step = search_.OnRate(workers, measurement.rate, candidates))
    SetWorkers(step->workers, (seen.is_behind ? "the job lags its stream; " : "") + step->reason,
               seen.now);
}

bool Autoscaler::JudgePsTrial(const Measurement& measurement, const Observation& seen) {
  const int ps = replicas_.ps();
  const int from = ps_trial_->from;
  const double gain = measurement.rate / ps_trial_->rate - 1;
  const std::string found =
      absl::StrFormat("%d ps gave %s records/s, %s on %d", ps,
                      WithCommas(std::llround(measurement.rate)), Signed(gain), from);
  if (Pays(from, ps, gain)) {
    ps_trial_.reset();
    search_.Reopen();
    SetPs(ps, found, seen.now);
    return true;
  }
  const bool would_fit = FullestOf(seen.ps).share * ps / from < kTimeToAdd;
  EndFailedPsTrial(would_fit ? from : ps,
                   would_fit ? found : found + ", but their memory is needed by now", seen.now);
  return false;
}

void Autoscaler::EndFailedPsTrial(int ps, const std::string& reason, absl::Time now) {
  constexpr int kMostDoublings = 5;
  ps_trial_.reset();
  ps_trial_pause_ = kLongPause << std::min(failed_ps_trials_++, kMostDoublings);
  SetPs(ps, reason, now);
}

WorkerCounts Autoscaler::WorkerCountsFor(const Members& workers) const {
  if (!worker_bounds_) return {replicas_.workers(), replicas_.workers()};
  WorkerCounts candidates{Bounded(0, *worker_bounds_), worker_bounds_->max_replicas()};
  if (!lanes_ || workers.empty()) return candidates;
  const int threads = std::max(1, workers.begin()->second.report.worker().threads());
  candidates.full = static_cast<int>(DivideUp(*lanes_, threads));
  return candidates;
}

void Autoscaler::SetWorkers(int workers, const std::string& reason, absl::Time now) {
  events_.Add(now, pb::Event::Autoscaled, "%s: %s",
              Change(replicas_.workers(), workers, Counted(workers, "worker")), reason);
  replicas_.set_workers(workers);
  changed_at_ = now;
  sampler_.Restart();
}

void Autoscaler::SetPs(int ps, const std::string& reason, absl::Time now) {
  events_.Add(now, pb::Event::Autoscaled, "%s: %s",
              Change(replicas_.ps(), ps, absl::StrFormat("%d ps", ps)), reason);
  replicas_.set_ps(ps);
  changed_at_ = now;
  sampler_.Restart();
}

}  // namespace shoal
