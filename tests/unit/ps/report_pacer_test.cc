#include "ps/report_pacer.h"

#include <gmock/gmock.h>

namespace shoal {
namespace {

TEST(ReportPacerTest, OnlyTheFirstPushAfterAReportCallsForAnother) {
  ReportPacer pacer;
  pb::PsRequest request;
  request.add_pulls();
  EXPECT_EQ(pacer.OnServed(request), std::nullopt);
  request.add_pushes();
  EXPECT_EQ(pacer.OnServed(request), absl::Milliseconds(20));
  EXPECT_EQ(pacer.OnServed(request), std::nullopt);
  pacer.OnReport();
  EXPECT_EQ(pacer.OnServed(request), absl::Milliseconds(20));
}

TEST(ReportPacerTest, ANewCommitIsReportedLaterByAPsThatHoldsLess) {
  ReportPacer pacer;
  pb::PsOrders orders;
  orders.add_partitions();
  orders.set_committed_version(1);
  EXPECT_EQ(pacer.OnOrders(orders, /*all_partitions=*/4), absl::Milliseconds(80));
  EXPECT_EQ(pacer.OnOrders(orders, /*all_partitions=*/4), std::nullopt);
  orders.set_committed_version(2);
  EXPECT_EQ(pacer.OnOrders(orders, /*all_partitions=*/64), absl::Milliseconds(200));
}

}  // namespace
}  // namespace shoal
