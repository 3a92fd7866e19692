#include "master/workload/in_order.h"
#include "master/workload/lane_scheduler.h"
#include "master/workload/task_queue.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr MemberId kAnn = 1;
constexpr MemberId kBob = 2;
const std::vector<AvailableWorker> kBoth = {{kAnn, 1}, {kBob, 1}};

absl::Time At(double seconds) { return absl::UnixEpoch() + absl::Seconds(seconds); }

MakeAssignment Numbered() {
  return [id = Serial{0}](int64_t /*task*/) mutable {
    pb::Assignment assignment;
    assignment.set_id(++id);
    return assignment;
  };
}

std::vector<int64_t> TasksOf(const Scheduler& scheduler, MemberId worker) {
  std::vector<int64_t> tasks;
  for (const HeldTask& one : scheduler.HeldBy(worker)) tasks.push_back(one.task);
  return tasks;
}

Serial Held(const Scheduler& scheduler, MemberId worker) {
  return scheduler.HeldBy(worker).front().assignment.id();
}

TEST(InTaskOrderTest, AResultWaitsForThoseOfEarlierTasks) {
  InTaskOrder<char> results;
  std::string taken;
  const auto take = [&](char result) { taken += result; };
  results.Add(2, 'c', take);
  results.Add(0, 'a', take);
  EXPECT_EQ(taken, "a");
  results.Add(1, 'b', take);
  EXPECT_EQ(taken, "abc");
}

TEST(TaskQueueTest, ALostWorkersTaskIsDealtFirstAndItsLateResultIsVoid) {
  TaskQueue queue(9, Numbered());
  queue.Schedule(kBoth, At(0));
  const Serial lost = Held(queue, kAnn);
  EXPECT_EQ(queue.Release(kAnn), 1);
  queue.Schedule({{{kAnn, 2}}}, At(1));
  EXPECT_THAT(TasksOf(queue, kAnn), ElementsAre(0, 2));
  EXPECT_EQ(queue.Finish(kAnn, lost, At(1), At(9)), std::nullopt);
}

TEST(TaskQueueTest, AnAnnouncedTaskIsKeptForItsWorkerUntilNoOtherIsWaiting) {
  TaskQueue queue(7, Numbered());
  queue.AnnounceUpcoming([](int64_t task) {
    pb::TaskData data;
    data.set_records(task);
    return data;
  });
  queue.Schedule(kBoth, At(0));
  EXPECT_EQ(queue.HeldBy(kAnn).front().assignment.upcoming(1).records(), 2);
  for (const int64_t expected : {3, 4, 5, 6, 1, 2}) {
    ASSERT_THAT(TasksOf(queue, kBob), ElementsAre(expected));
    queue.MarkDone(expected);
    queue.Schedule(kBoth, At(0));
  }
}

TEST(TaskQueueTest, ALimitKeepsAWorkerIdleUnlessTheRunningTaskIsOverdue) {
  TaskQueue queue(9, Numbered());
  queue.LimitRunning(1);
  queue.Schedule(kBoth, At(0));
  EXPECT_THAT(TasksOf(queue, kBob), IsEmpty());
  queue.Schedule(kBoth, At(9));
  EXPECT_THAT(TasksOf(queue, kBob), ElementsAre(0));
}

TEST(TaskQueueTest, TheLastTaskIsDoubledUpOnceItIsOverdue) {
  TaskQueue queue(2, Numbered());
  queue.Schedule(kBoth, At(0));
  queue.MarkDone(queue.Finish(kAnn, Held(queue, kAnn), At(1), At(9)).value());
  queue.Schedule(kBoth, At(1.5));
  EXPECT_THAT(TasksOf(queue, kAnn), IsEmpty());
  queue.Schedule(kBoth, At(2.5));
  EXPECT_THAT(TasksOf(queue, kAnn), ElementsAre(1));
  EXPECT_EQ(queue.Finish(kAnn, Held(queue, kAnn), At(3), At(9)), 1);
  EXPECT_THAT(TasksOf(queue, kBob), IsEmpty());
}

TEST(TaskQueueTest, AStrugglingWorkerGetsHelpBeforeNewTasksBegin) {
  TaskQueue queue(9, Numbered());
  queue.Schedule({{{kAnn, 1}}}, At(0));
  queue.MarkStruggling(kAnn, Held(queue, kAnn));
  queue.Schedule(kBoth, At(0));
  EXPECT_THAT(TasksOf(queue, kBob), ElementsAre(0));
}

TEST(TaskQueueTest, AWorkersWordAloneDoesNotFinishATask) {
  TaskQueue queue(1, Numbered());
  queue.Schedule(kBoth, At(0));
  queue.Finish(kAnn, Held(queue, kAnn), At(1), /*retry_at=*/At(9));
  queue.Schedule(kBoth, At(8));
  EXPECT_EQ(queue.running(), 0);
  EXPECT_FALSE(queue.all_done());
  queue.Schedule(kBoth, At(9));
  EXPECT_THAT(TasksOf(queue, kAnn), ElementsAre(0));
}

TEST(LaneSchedulerTest, LanesFollowThreadsAndOtherwiseStayPut) {
  LaneScheduler lanes(EpochShape(16, 8, 4), /*until=*/4, Numbered());
  lanes.SetVersion(0);
  lanes.Schedule({{{kAnn, 1}}}, At(0));
  EXPECT_THAT(TasksOf(lanes, kAnn), ElementsAre(0, 1, 2, 3));
  const std::vector<AvailableWorker> uneven = {{kAnn, 1}, {kBob, 3}};
  lanes.Schedule(uneven, At(0));
  EXPECT_THAT(TasksOf(lanes, kBob), SizeIs(3));

  const Serial kept = Held(lanes, kAnn);
  lanes.SetVersion(1);
  lanes.Schedule(uneven, At(0));
  EXPECT_EQ(Held(lanes, kAnn), kept);
  lanes.SetVersion(2);
  lanes.Schedule(uneven, At(0));
  EXPECT_THAT(TasksOf(lanes, kAnn), ElementsAre(7));
  lanes.SetVersion(4);
  lanes.Schedule(uneven, At(0));
  EXPECT_EQ(lanes.running(), 0);
}

}  // namespace
}  // namespace shoal
