#include "lib/train/task_book.h"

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
    const Turn turn = book.Take().value();
    EXPECT_EQ(turn.id(), expected);
    book.Finish(turn, {.next = turn.batch + 1});
  }
}

TEST(TaskBookTest, AWaitForALaterStepGivesWayToAnEarlierLane) {
  TaskBook book;
  book.Update(Lanes({{1, 11}}));
  const Turn waiting = book.Take().value();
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
  EXPECT_TRUE(book.Finish(book.Take().value(), {.result = pb::TaskResult()}));
  book.Update(Lanes({{1, 0}}));
  EXPECT_FALSE(book.Take());
  EXPECT_EQ(results(), 1);
  book.Update(Lanes({}));
  EXPECT_EQ(results(), 0);
}

}  // namespace
}  // namespace shoal
