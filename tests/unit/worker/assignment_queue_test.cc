#include "worker/assignment_queue.h"

#include "tests/support/matchers.h"

namespace shoal {
namespace {

// Sync assignments, each with its id and its first version.
pb::WorkerOrders Lanes(const std::map<Serial, int64_t>& lanes) {
  pb::WorkerOrders orders;
  for (const auto& [id, version] : lanes) {
    pb::Assignment& assignment = *orders.add_assignments();
    assignment.set_id(id);
    assignment.mutable_train()->set_first_version(version);
  }
  return orders;
}

TEST(AssignmentQueueTest, OneThreadTakesItsLanesStepByStep) {
  AssignmentQueue queue;
  queue.Update(Lanes({{1, 10}, {2, 10}}));
  for (const Serial expected : {1, 2, 1, 2}) {
    const WorkGroup group = queue.Take(1);
    EXPECT_EQ(group.at(0).id(), expected);
    queue.Finish(group, {{.next = group.at(0).batch + 1}});
  }
}

TEST(AssignmentQueueTest, ThreadsShareOutTheLanesOfOneStep) {
  pb::WorkerOrders orders = Lanes({{1, 10}, {2, 11}, {3, 10}, {4, 10}});
  orders.set_batches_per_call(16);
  AssignmentQueue queue;
  queue.Update(orders);
  const auto is = [](Serial id) { return testing::Property(&WorkItem::id, id); };
  EXPECT_THAT(queue.Take(2), testing::ElementsAre(is(1), is(3)));
  EXPECT_THAT(queue.Take(2), testing::ElementsAre(is(4)));
  AssignmentQueue cramped;
  cramped.Update(orders);
  EXPECT_THAT(cramped.Take(1, /*most_items=*/1), testing::ElementsAre(is(1)));
}

TEST(AssignmentQueueTest, BatchesShareAGroupUnlessTheLastWasStale) {
  pb::WorkerOrders orders;
  orders.add_assignments()->mutable_train()->set_batches(6);
  orders.set_batches_per_call(3);
  AssignmentQueue queue;
  queue.Update(orders);
  const auto at = [](int batch) { return testing::Field(&WorkItem::batch, batch); };
  WorkGroup group = queue.Take(1);
  ASSERT_THAT(group, testing::ElementsAre(at(0), at(1), at(2)));
  std::vector<WorkOutcome> outcomes(3);
  outcomes[0].totals.set_stale(1);
  queue.Finish(group, outcomes);
  ASSERT_THAT(group = queue.Take(1), testing::ElementsAre(at(0)));
  queue.Finish(group, {{.next = 4}});
  EXPECT_THAT(queue.Take(1), testing::ElementsAre(at(4), at(5)));
}

TEST(AssignmentQueueTest, AWaitForALaterStepGivesWayToAnEarlierLane) {
  AssignmentQueue queue;
  queue.Update(Lanes({{1, 11}}));
  const WorkGroup waiting = queue.Take(1);
  queue.Update(Lanes({{1, 11}, {2, 10}}));
  EXPECT_FALSE(queue.IsWorthwhile(waiting, /*has_gradient=*/false));
  EXPECT_TRUE(queue.IsWorthwhile(waiting, /*has_gradient=*/true));
  queue.Update(Lanes({}));
  EXPECT_FALSE(queue.IsWorthwhile(waiting, /*has_gradient=*/true));
}

TEST(AssignmentQueueTest, AResultIsReportedUntilTheOrdersDropIt) {
  AssignmentQueue queue;
  const auto results = [&] {
    pb::WorkerReport report;
    queue.Describe(report);
    return report.results_size();
  };
  queue.Update(Lanes({{1, 0}}));
  EXPECT_TRUE(queue.Finish(queue.Take(1), {{.result = pb::TaskResult()}}));
  queue.Update(Lanes({{1, 0}}));
  EXPECT_TRUE(queue.Take(1).empty());
  EXPECT_EQ(results(), 1);
  queue.Update(Lanes({}));
  EXPECT_EQ(results(), 0);
}

}  // namespace
}  // namespace shoal
