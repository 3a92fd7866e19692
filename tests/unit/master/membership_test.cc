#include "master/membership/membership.h"

#include "tests/support/matchers.h"

namespace shoal {
namespace {

TEST(MembershipTest, ALeaseRunsOnlyWhileTheMasterDoes) {
  absl::Time now = absl::UnixEpoch();
  Membership members(absl::Seconds(10), now);
  pb::Report report;
  report.mutable_identity()->set_instance(7);
  members.Hear(report, now);

  EXPECT_THAT(members.Expired(now += absl::Hours(1)), testing::IsEmpty());
  for (int second = 0; second < 10; ++second) {
    EXPECT_THAT(members.Expired(now += absl::Seconds(1)), testing::IsEmpty());
  }
  EXPECT_THAT(members.Expired(now += absl::Seconds(1)), testing::ElementsAre(7));
}

}  // namespace
}  // namespace shoal
