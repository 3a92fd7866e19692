#include "lib/member/attendance.h"

#include "tests/support/matchers.h"

namespace shoal {
namespace {

TEST(AttendanceTest, ObeysOnlyTheNewestOrdersOfItsOwnJob) {
  Attendance attendance({});
  const auto receive = [&](uint64_t job, int64_t incarnation, int64_t sequence) {
    pb::Orders orders;
    orders.set_job_id(job);
    orders.set_incarnation(incarnation);
    orders.set_sequence(sequence);
    return attendance.Receive(orders);
  };
  EXPECT_EQ(receive(7, 1, 5), Attendance::Verdict::kObey);
  EXPECT_EQ(receive(7, 1, 4), Attendance::Verdict::kIgnore);
  EXPECT_EQ(receive(7, 3, 1), Attendance::Verdict::kObey);
  EXPECT_EQ(receive(7, 1, 6), Attendance::Verdict::kIgnore);
  EXPECT_EQ(receive(8, 4, 1), Attendance::Verdict::kForeign);
  EXPECT_EQ(attendance.NextReport().incarnation(), 3);
}

}  // namespace
}  // namespace shoal
