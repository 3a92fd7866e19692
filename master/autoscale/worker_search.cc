#include "master/autoscale/worker_search.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "lib/base/text.h"
#include "lib/spec/epoch_shape.h"
#include "master/autoscale/steps.h"

namespace shoal {
namespace {

constexpr double kFullShare = 0.8;
constexpr double kOddRate = 1.25;
constexpr int kFirstPatience = 3;
constexpr int kMostPatience = 96;

std::string Trains(int workers, double rate) {
  return absl::StrFormat("%s gave %s records/s", Counted(workers, "worker"),
                         WithCommas(std::llround(rate)));
}

std::string Comparison(int workers, double rate, double base_rate, const std::string& base) {
  return absl::StrFormat("%s, %s on %s", Trains(workers, rate), Signed(rate / base_rate - 1), base);
}

}  // namespace

int WorkerCounts::Fewest(int workers) const {
  const int64_t fewest = full ? DivideUp(*full, DivideUp(*full, workers)) : workers;
  return std::max(least, static_cast<int>(fewest));
}

std::optional<int> WorkerCounts::Above(int workers) const {
  for (int count = std::min(HalfAsManyAgain(workers), most); count <= most; ++count) {
    if (Fewest(count) > workers) return Fewest(count);
  }
  return std::nullopt;
}

std::optional<int> WorkerCounts::Below(int workers) const {
  if (workers <= least) return std::nullopt;
  const int quarter_fewer = Fewest(std::max(1, workers - std::max(1, workers / 4)));
  return Fewest(workers) < workers ? Fewest(workers) : quarter_fewer;
}

std::optional<WorkerSearch::Step> WorkerSearch::OnRate(int workers, double rate,
                                                       const WorkerCounts& candidates) {
  switch (phase_) {
    case Phase::kOpen: return Open(workers, rate, candidates, Trains(workers, rate));
    case Phase::kGrowing: return JudgeGrowth(workers, rate, candidates);
    case Phase::kShrinking: return JudgeShrinking(workers, rate, candidates);
    case Phase::kSettled: return Watch(workers, rate, candidates);
  }
  return std::nullopt;
}

bool WorkerSearch::WantsMore(int workers, double rate, const WorkerCounts& candidates) const {
  return candidates.Above(workers) &&
         (phase_ == Phase::kOpen ||
          (phase_ == Phase::kGrowing && Pays(base_, workers, rate / base_rate_ - 1)));
}

std::optional<WorkerSearch::Step> WorkerSearch::Open(int workers, double rate,
                                                     const WorkerCounts& candidates,
                                                     const std::string& why) {
  base_ = workers;
  base_rate_ = rate;
  base_paid_in_full_ = false;
  if (const std::optional<int> more = candidates.Above(workers)) {
    phase_ = Phase::kGrowing;
    return Step{*more, why + ", and more may give more"};
  }
  if (candidates.Below(workers)) return Shrink(candidates, why);
  Settle(workers, "");
  return std::nullopt;
}

WorkerSearch::Step WorkerSearch::JudgeGrowth(int workers, double rate,
                                             const WorkerCounts& candidates) {
  const std::string found = Comparison(workers, rate, base_rate_, std::to_string(base_));
  if (const double gain = rate / base_rate_ - 1; Pays(base_, workers, gain)) {
    base_paid_in_full_ = gain >= kFullShare * (static_cast<double>(workers) / base_ - 1);
    base_ = workers;
    base_rate_ = rate;
    if (const std::optional<int> more = candidates.Above(workers)) return {*more, found};
  }
  return base_paid_in_full_ ? Settle(base_, found) : Shrink(candidates, found);
}

WorkerSearch::Step WorkerSearch::JudgeShrinking(int workers, double rate,
                                                const WorkerCounts& candidates) {
  const std::string found = Comparison(workers, rate, base_rate_, "the best with more");
  const double share_gone = 1 - static_cast<double>(workers) / base_;
  if (1 - rate / base_rate_ <= std::min(kMostLoss, share_gone / 2)) {
    base_ = workers;
    base_rate_ = std::max(base_rate_, rate);
    return Shrink(candidates, found);
  }
  // Each of these is needed, so they show how many the best rate takes. Those that come back will
  // add a little less than the average.
  const double enough = candidates.full ? base_ : workers * std::pow(base_rate_ / rate, 1.5);
  return Settle(static_cast<int>(std::clamp<double>(enough, workers + 1, base_)), found);
}

std::optional<WorkerSearch::Step> WorkerSearch::Watch(int workers, double rate,
                                                      const WorkerCounts& candidates) {
  if (measurements_++ == 0) base_rate_ = rate;
  odd_ = rate > base_rate_ * kOddRate || rate < base_rate_ / kOddRate ? odd_ + 1 : 0;
  if (odd_ < patience_ && measurements_ < kLongPause * patience_ / kFirstPatience)
    return std::nullopt;
  return Open(workers, rate, candidates, Comparison(workers, rate, base_rate_, "what they did"));
}

WorkerSearch::Step WorkerSearch::Shrink(const WorkerCounts& candidates, const std::string& reason) {
  const std::optional<int> fewer = candidates.Below(base_);
  if (!fewer) return Settle(base_, reason);
  phase_ = Phase::kShrinking;
  return {*fewer, reason + ", and fewer may do"};
}

WorkerSearch::Step WorkerSearch::Settle(int workers, const std::string& reason) {
  const int last = std::exchange(settled_at_, workers);
  const bool is_no_news = last > 0 && std::abs(workers - last) <= std::max(1, last / 4);
  patience_ = is_no_news ? std::min(2 * patience_, kMostPatience) : kFirstPatience;
  phase_ = Phase::kSettled;
  measurements_ = odd_ = 0;
  return {workers, reason + ", so the search ends here"};
}

}  // namespace shoal
