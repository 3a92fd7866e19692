#pragma once

#include <optional>
#include <string>

namespace shoal {

// The counts of workers that are worth trying.
struct WorkerCounts {
  // The next count above or below `workers`, if there is one.
  std::optional<int> Above(int workers) const;
  std::optional<int> Below(int workers) const;

  // The fewest that do as much as `workers`.
  int Fewest(int workers) const;

  int least = 1;
  int most = 1;
  // sync mode: the count that gives each lane a thread. A step takes as long as its busiest thread,
  // so only counts that lighten that one are of use.
  std::optional<int> full;
};

// Looks for the fewest workers that train as fast as any number can. Pure.
//
// It adds workers while that pays. Unless the last of them paid in full, it then takes workers away
// until that costs something. There it stays until the rate changes for good.
class WorkerSearch {
 public:
  struct Step {
    int workers;
    std::string reason;
  };

  // `rate` is that of `workers`, which is the count of the last step.
  std::optional<Step> OnRate(int workers, double rate, const WorkerCounts& candidates);

  // Whether OnRate() would add workers.
  bool WantsMore(int workers, double rate, const WorkerCounts& candidates) const;

  // What it has found no longer holds.
  void Reopen() { phase_ = Phase::kOpen; }

  // There is no room for more than `workers`.
  void GiveUp(int workers) { Settle(workers, ""); }

 private:
  enum class Phase { kOpen, kGrowing, kShrinking, kSettled };

  std::optional<Step> Open(int workers, double rate, const WorkerCounts& candidates,
                           const std::string& why);
  Step JudgeGrowth(int workers, double rate, const WorkerCounts& candidates);
  Step JudgeShrinking(int workers, double rate, const WorkerCounts& candidates);
  std::optional<Step> Watch(int workers, double rate, const WorkerCounts& candidates);
  Step Shrink(const WorkerCounts& candidates, const std::string& reason);
  Step Settle(int workers, const std::string& reason);

  Phase phase_ = Phase::kOpen;
  // The count that the present one is being compared with, and the rate to beat or to keep.
  int base_ = 0;
  double base_rate_ = 0;
  bool base_paid_in_full_ = false;

  int settled_at_ = 0;
  int measurements_ = 0;  // Since it settled.
  int odd_ = 0;           // Measurements in a row that were far from the first.
  int patience_ = 0;      // For those. It doubles whenever a search ends where the last one did.
};

}  // namespace shoal
