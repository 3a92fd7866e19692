#include "worker/task_book.h"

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

TEST(TaskBookTest, OneThreadTakesItsLanesStepByStep) {
  TaskBook book;
  book.Update(Lanes({{1, 10}, {2, 10}}));
  for (const Serial expected : {1, 2, 1, 2}) {
    const Round round = book.Take(1);
    EXPECT_EQ(round.at(0).id(), expected);
    book.Finish(round, {{.next = round.at(0).batch + 1}});
  }
}

TEST(TaskBookTest, ThreadsShareOutTheLanesOfOneStep) {
  pb::WorkerOrders orders = Lanes({{1, 10}, {2, 11}, {3, 10}, {4, 10}});
  orders.set_batches_per_call(16);
  TaskBook book;
  book.Update(orders);
  const auto is = [](Serial id) { return testing::Property(&Turn::id, id); };
  EXPECT_THAT(book.Take(2), testing::ElementsAre(is(1), is(3)));
  EXPECT_THAT(book.Take(2), testing::ElementsAre(is(4)));
  TaskBook cramped;
  cramped.Update(orders);
  EXPECT_THAT(cramped.Take(1, /*room=*/1), testing::ElementsAre(is(1)));
}

TEST(TaskBookTest, BatchesShareARoundUnlessTheLastWasStale) {
  pb::WorkerOrders orders;
  orders.add_assignments()->mutable_train()->set_batches(6);
  orders.set_batches_per_call(3);
  TaskBook book;
  book.Update(orders);
  const auto at = [](int batch) { return testing::Field(&Turn::batch, batch); };
  Round round = book.Take(1);
  ASSERT_THAT(round, testing::ElementsAre(at(0), at(1), at(2)));
  std::vector<TurnOutcome> outcomes(3);
  outcomes[0].totals.set_stale(1);
  book.Finish(round, outcomes);
  ASSERT_THAT(round = book.Take(1), testing::ElementsAre(at(0)));
  book.Finish(round, {{.next = 4}});
  EXPECT_THAT(book.Take(1), testing::ElementsAre(at(4), at(5)));
}

TEST(TaskBookTest, AWaitForALaterStepGivesWayToAnEarlierLane) {
  TaskBook book;
  book.Update(Lanes({{1, 11}}));
  const Round waiting = book.Take(1);
  book.Update(Lanes({{1, 11}, {2, 10}}));
  EXPECT_FALSE(book.IsWorthwhile(waiting, /*has_gradient=*/false));
  EXPECT_TRUE(book.IsWorthwhile(waiting, /*has_gradient=*/true));
  book.Update(Lanes({}));
  EXPECT_FALSE(book.IsWorthwhile(waiting, /*has_gradient=*/true));
}

TEST(TaskBookTest, AResultIsReportedUntilTheOrdersDropIt) {
  TaskBook book;
  const auto results = [&] {
    pb::WorkerReport report;
    book.Describe(report);
    return report.results_size();
  };
  book.Update(Lanes({{1, 0}}));
  EXPECT_TRUE(book.Finish(book.Take(1), {{.result = pb::TaskResult()}}));
  book.Update(Lanes({{1, 0}}));
  EXPECT_TRUE(book.Take(1).empty());
  EXPECT_EQ(results(), 1);
  book.Update(Lanes({}));
  EXPECT_EQ(results(), 0);
}

}  // namespace
}  // namespace shoal
