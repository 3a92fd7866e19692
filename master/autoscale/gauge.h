#pragma once

#include <map>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "master/membership.h"

namespace shoal {

// How a job has fared over a stretch of steady training.
struct Reading {
  double rate = 0;                   // Records a second.
  double waiting = 0;                // The share of the workers' time that went on calls to the ps.
  std::map<MemberId, double> paces;  // Seconds for a batch, of those that were there throughout.
};

// Takes readings, each of several samples, so that a hiccup does not count. Pure.
class Gauge {
 public:
  // A reading takes at least `window`. In sync mode all wait for the slowest, so a worker's pace
  // leaves its waiting out.
  Gauge(absl::Duration window, bool sync) : window_(window), sync_(sync) {}

  struct Progress {
    int64_t records = 0;
    int64_t batches = 0;
  };

  // Call it often while training is steady.
  std::optional<Reading> Observe(const Members& workers, Progress progress, absl::Time now);

  // Leaves out the time until the next Observe().
  void Pause() { last_.reset(); }

  // Forgets the samples so far, and lets the job warm up for one more.
  void Restart();

 private:
  struct Moment {
    Progress progress;
    absl::Time time;
  };

  void BeginReading(const Members& workers);
  Reading Sum(const Members& workers);

  const absl::Duration window_;
  const bool sync_;
  std::optional<Moment> last_;
  bool is_warm_ = false;
  // In the present sample.
  absl::Duration elapsed_;
  Progress gained_;
  // In the present reading.
  std::vector<double> rates_;
  std::map<MemberId, pb::WorkerReport::Totals> first_totals_;
};

}  // namespace shoal
