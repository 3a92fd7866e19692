#pragma once

#include <map>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "master/membership/membership.h"

namespace shoal {

// How a job has fared over a stretch of steady training.
struct Measurement {
  double rate = 0;     // Records a second.
  double waiting = 0;  // The share of the workers' time that went on calls to the ps.
  // The time for one batch, for each worker that was there throughout.
  std::map<MemberId, double> batch_seconds;
};

// Measures a job's speed from several samples, so that one short stall does not count. Pure.
class SpeedSampler {
 public:
  // A measurement takes at least `window`. In sync mode all wait for the slowest, so a worker's
  // time for a batch leaves its waiting out.
  SpeedSampler(absl::Duration window, bool sync) : window_(window), sync_(sync) {}

  struct Progress {
    int64_t records = 0;
    int64_t batches = 0;
  };

  // Call it often while training is steady.
  std::optional<Measurement> Observe(const Members& workers, Progress progress, absl::Time now);

  // Leaves out the time until the next Observe().
  void Pause() { last_.reset(); }

  // Forgets the samples so far, and lets the job warm up for one more.
  void Restart();

 private:
  struct Moment {
    Progress progress;
    absl::Time time;
  };

  void BeginMeasurement(const Members& workers);
  Measurement Sum(const Members& workers);

  const absl::Duration window_;
  const bool sync_;
  std::optional<Moment> last_;
  bool is_warm_ = false;
  // In the present sample.
  absl::Duration elapsed_;
  Progress gained_;
  // In the present measurement.
  std::vector<double> rates_;
  std::map<MemberId, pb::WorkerReport::Totals> first_totals_;
};

}  // namespace shoal
