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
    OrderToIndex(1);
  }

  void OrderToIndex(Serial assignment) {
    pb::WorkerOrders orders;
    orders.add_assignments()->set_id(assignment);
    pb::DataFile& file = *orders.mutable_assignments(0)->mutable_index();
    file.set_path("data.csv");
    const FileInfo info = files.Stat(file.path()).value_or(FileInfo());
    file.set_size(info.size);
    file.set_modified_nanos(info.modified_nanos);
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

TEST_F(WorkLoopTest, AnErrorIsReportedAtOnceAndTheWorkIsNotTriedAgain) {
  ASSERT_EQ(loop.Next(worker, now).kind, Kind::kCompute);
  loop.Compute([] { return true; });
  const WorkLoop::Action action = loop.Next(worker, now);
  EXPECT_EQ(action.kind, Kind::kWait);
  EXPECT_TRUE(action.reports);
  EXPECT_EQ(ReportAt(now).failure().reason(), "BadData");
  EXPECT_EQ(ReportAt(now).failure().assignment(), 1);
}

TEST_F(WorkLoopTest, AFailureOfFilesGoesWithItsAssignment) {
  ASSERT_EQ(loop.Next(worker, now).kind, Kind::kCompute);
  loop.Compute([] { return true; });
  loop.Next(worker, now);

  files.Put("data.csv", "label,x,id\n1,1,a\n");
  OrderToIndex(2);
  EXPECT_FALSE(ReportAt(now).has_failure());
  ASSERT_EQ(loop.Next(worker, now).kind, Kind::kCompute);
  loop.Compute([] { return true; });
  loop.Next(worker, now);
  EXPECT_EQ(ReportAt(now).worker().results().at(0).index().records(), 1);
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
