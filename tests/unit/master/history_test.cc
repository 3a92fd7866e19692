#include "master/history.h"

#include "lib/base/clock.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

// At 100 records a second.
void Train(History& history, absl::Time from, absl::Time until) {
  pb::JobStatus status;
  for (absl::Time now = from; now < until; now += absl::Milliseconds(250)) {
    status.mutable_records()->set_trained(absl::ToUnixMillis(now) / 10);
    if (history.IsDue(now)) history.Add(status, now);
  }
}

TEST(HistoryTest, ALongJobKeepsItsWholeCourseAtOneSpacingAcrossMasters) {
  History first({});
  Train(first, absl::UnixEpoch(), absl::FromUnixSeconds(3000));
  History second(first.points());
  Train(second, absl::FromUnixSeconds(3000), absl::FromUnixSeconds(3600));

  const auto& points = second.points().points();
  EXPECT_NEAR(points.size(), 3600.0 / 8, 2);
  EXPECT_LT(ParseTimestamp(points[0].time()), absl::FromUnixSeconds(8));
  EXPECT_EQ(points[0].per_second(), 100);
  EXPECT_EQ(points.rbegin()->per_second(), 100);
}

}  // namespace
}  // namespace shoal
