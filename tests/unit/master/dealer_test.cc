#include "master/lane_dealer.h"
#include "master/task_queue.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr MemberId kAnn = 1;
constexpr MemberId kBob = 2;
const std::vector<Seat> kBoth = {{kAnn, 1}, {kBob, 1}};

absl::Time At(double seconds) { return absl::UnixEpoch() + absl::Seconds(seconds); }

Issue Numbered() {
  return [id = Serial{0}](int64_t /*task*/) mutable {
    pb::Assignment assignment;
    assignment.set_id(++id);
    return assignment;
  };
}

std::vector<int64_t> TasksOf(const Dealer& dealer, MemberId worker) {
  std::vector<int64_t> tasks;
  for (const Grant& grant : dealer.GrantsOf(worker)) tasks.push_back(grant.task);
  return tasks;
}

Serial Held(const Dealer& dealer, MemberId worker) {
  return dealer.GrantsOf(worker).front().assignment.id();
}

TEST(TaskQueueTest, ALostWorkersTaskIsDealtFirstAndItsLateResultIsVoid) {
  TaskQueue queue(9, Numbered());
  queue.Deal(kBoth, At(0));
  const Serial lost = Held(queue, kAnn);
  EXPECT_EQ(queue.Release(kAnn), 1);
  queue.Deal({{{kAnn, 2}}}, At(1));
  EXPECT_THAT(TasksOf(queue, kAnn), ElementsAre(0, 2));
  EXPECT_EQ(queue.Finish(kAnn, lost, At(1), At(9)), std::nullopt);
}

TEST(TaskQueueTest, ALimitKeepsAWorkerIdleUnlessTheRunningTaskIsOverdue) {
  TaskQueue queue(9, Numbered());
  queue.LimitRunning(1);
  queue.Deal(kBoth, At(0));
  EXPECT_THAT(TasksOf(queue, kBob), IsEmpty());
  queue.Deal(kBoth, At(9));
  EXPECT_THAT(TasksOf(queue, kBob), ElementsAre(0));
}

TEST(TaskQueueTest, TheLastTaskIsDoubledUpOnceItIsOverdue) {
  TaskQueue queue(2, Numbered());
  queue.Deal(kBoth, At(0));
  queue.MarkDone(queue.Finish(kAnn, Held(queue, kAnn), At(1), At(9)).value());
  queue.Deal(kBoth, At(1.5));
  EXPECT_THAT(TasksOf(queue, kAnn), IsEmpty());
  queue.Deal(kBoth, At(2.5));
  EXPECT_THAT(TasksOf(queue, kAnn), ElementsAre(1));
  EXPECT_EQ(queue.Finish(kAnn, Held(queue, kAnn), At(3), At(9)), 1);
  EXPECT_THAT(TasksOf(queue, kBob), IsEmpty());
}

TEST(TaskQueueTest, AStrugglingWorkerGetsHelpBeforeNewTasksBegin) {
  TaskQueue queue(9, Numbered());
  queue.Deal({{{kAnn, 1}}}, At(0));
  queue.MarkStruggling(kAnn, Held(queue, kAnn));
  queue.Deal(kBoth, At(0));
  EXPECT_THAT(TasksOf(queue, kBob), ElementsAre(0));
}

TEST(TaskQueueTest, AWorkersWordAloneDoesNotFinishATask) {
  TaskQueue queue(1, Numbered());
  queue.Deal(kBoth, At(0));
  queue.Finish(kAnn, Held(queue, kAnn), At(1), /*doubt_at=*/At(9));
  queue.Deal(kBoth, At(8));
  EXPECT_EQ(queue.running(), 0);
  EXPECT_FALSE(queue.all_done());
  queue.Deal(kBoth, At(9));
  EXPECT_THAT(TasksOf(queue, kAnn), ElementsAre(0));
}

TEST(LaneDealerTest, LanesFollowThreadsAndOtherwiseStayPut) {
  LaneDealer lanes(EpochShape(16, 8, 4), /*until=*/4, Numbered());
  lanes.SetVersion(0);
  lanes.Deal({{{kAnn, 1}}}, At(0));
  EXPECT_THAT(TasksOf(lanes, kAnn), ElementsAre(0, 1, 2, 3));
  const std::vector<Seat> uneven = {{kAnn, 1}, {kBob, 3}};
  lanes.Deal(uneven, At(0));
  EXPECT_THAT(TasksOf(lanes, kBob), SizeIs(3));

  const Serial kept = Held(lanes, kAnn);
  lanes.SetVersion(1);
  lanes.Deal(uneven, At(0));
  EXPECT_EQ(Held(lanes, kAnn), kept);
  lanes.SetVersion(2);
  lanes.Deal(uneven, At(0));
  EXPECT_THAT(TasksOf(lanes, kAnn), ElementsAre(7));
  lanes.SetVersion(4);
  lanes.Deal(uneven, At(0));
  EXPECT_EQ(lanes.running(), 0);
}

}  // namespace
}  // namespace shoal
