#include "master/history.h"

#include <algorithm>
#include <cmath>

#include "lib/base/clock.h"

namespace shoal {
namespace {

using Point = pb::History::Point;

constexpr absl::Duration kFirstSpacing = absl::Milliseconds(250);

// The median, since a job may have been stopped for a while, and ends with a point out of turn.
absl::Duration SpacingOf(const pb::History& history) {
  const auto time = [&](int i) {
    return ParseTimestamp(history.points(i).time()).value_or(absl::UnixEpoch());
  };
  if (history.points_size() < History::kMostPoints / 2) return kFirstSpacing;
  std::vector<absl::Duration> gaps;
  for (int i = 1; i < history.points_size(); ++i) gaps.push_back(time(i) - time(i - 1));
  std::ranges::sort(gaps);
  return std::max(kFirstSpacing, gaps[gaps.size() / 2]);
}

}  // namespace

History::History(pb::History earlier)
    : history_(std::move(earlier)), spacing_(SpacingOf(history_)) {}

void History::Add(const pb::JobStatus& status, absl::Time now) {
  if (history_.points_size() >= kMostPoints) Thin();
  Point point;
  point.set_time(FormatFineTimestamp(now));
  point.set_model_version(status.model_version());
  point.set_records(status.records().trained());
  if (last_ > absl::InfinitePast() && now > last_) {
    // A restore takes records back.
    const int64_t gained =
        std::max<int64_t>(0, point.records() - history_.points().rbegin()->records());
    point.set_per_second(
        std::llround(static_cast<double>(gained) / absl::ToDoubleSeconds(now - last_)));
  }
  if (status.has_loss()) point.set_loss(status.loss());
  if (status.gradients().has_staleness()) point.set_staleness(status.gradients().staleness());
  if (status.has_stream()) point.set_lag_seconds(status.stream().lag_seconds());
  if (status.stream().has_metrics()) *point.mutable_metrics() = status.stream().metrics();
  point.set_workers(status.workers().replicas());
  point.set_ps(status.ps().replicas());
  *history_.add_points() = std::move(point);
  last_ = now;
}

void History::Thin() {
  pb::History thinned;
  for (int i = 1; i < history_.points_size(); i += 2) {
    const Point& dropped = history_.points(i - 1);
    Point& kept = *thinned.add_points() = history_.points(i);
    if (dropped.has_per_second() && kept.has_per_second())
      kept.set_per_second((dropped.per_second() + kept.per_second()) / 2);
  }
  history_ = std::move(thinned);
  spacing_ *= 2;
}

}  // namespace shoal
