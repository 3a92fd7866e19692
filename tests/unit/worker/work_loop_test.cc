#include "worker/work_loop.h"

#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"

namespace shoal {
namespace {

// A worker with one thread, which has been told to index data.csv.
class WorkLoopTest : public testing::Test {
 protected:
  using Kind = WorkLoop::Action::Kind;

  WorkLoopTest() {
    pb::Setup setup;
    *setup.mutable_spec() = TestJob().spec();
    EXPECT_THAT(worker.Configure(setup, /*default_threads=*/1), IsOk());
    pb::WorkerOrders orders;
    orders.add_assignments()->mutable_index()->set_path("data.csv");
    worker.Obey(orders);
  }

  pb::Report ReportAt(absl::Time time) const {
    pb::Report report;
    worker.Describe(report, time);
    return report;
  }

  const absl::Time now = absl::UnixEpoch();
  MemoryFiles files;
  TaskFetcher fetcher{files};
  WorkerState worker;
  WorkLoop loop{{1, fetcher, baseline::kKernels, MakeBuiltInModel}};
};

TEST_F(WorkLoopTest, AnErrorIsReportedAtOnceAndEndsTheLoop) {
  ASSERT_EQ(loop.Next(worker, now).kind, Kind::kCompute);
  loop.Compute([] { return true; });
  const WorkLoop::Action action = loop.Next(worker, now);
  EXPECT_EQ(action.kind, Kind::kExit);
  EXPECT_TRUE(action.reports);
  EXPECT_EQ(ReportAt(now).failure().reason(), "BadData");
}

TEST_F(WorkLoopTest, StorageThatIsAwayIsNoFailureAndTheWorkIsTriedAgain) {
  files.before_read = [] { return absl::UnavailableError("503"); };
  ASSERT_EQ(loop.Next(worker, now).kind, Kind::kCompute);
  loop.Compute([] { return true; });
  const WorkLoop::Action action = loop.Next(worker, now);
  EXPECT_EQ(action.kind, Kind::kWait);
  EXPECT_FALSE(ReportAt(now).has_failure());
  EXPECT_EQ(ReportAt(now).obstacle(), "503");
  EXPECT_EQ(loop.Next(worker, action.until).kind, Kind::kCompute);
}

TEST_F(WorkLoopTest, ABusyWorkerSaysThatItIsLeavingOnlyOnceItsTimeIsUp) {
  ASSERT_EQ(loop.Next(worker, now).kind, Kind::kCompute);
  EXPECT_TRUE(loop.IsWorthwhile(worker, now));
  const absl::Time deadline = worker.Leave(now);
  EXPECT_EQ(worker.Leave(now + absl::Seconds(1)), deadline);
  EXPECT_FALSE(loop.IsWorthwhile(worker, now));
  EXPECT_FALSE(ReportAt(deadline).leaving());
  EXPECT_TRUE(ReportAt(deadline + absl::Seconds(1)).leaving());
}

TEST_F(WorkLoopTest, ALeavingWorkerTakesNoMoreWork) {
  worker.Leave(now);
  EXPECT_EQ(loop.Next(worker, now).kind, Kind::kExit);
  EXPECT_TRUE(ReportAt(now).leaving());
}

}  // namespace
}  // namespace shoal
