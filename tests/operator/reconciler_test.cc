#include "operator/reconciler.h"

#include "absl/strings/str_join.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using State = Instance::State;

// A job of 2 workers and 1 ps, whose processes do as they are told.
class ReconcilerTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(Pass(), "start master, start ps-0, start worker-0, start worker-1");
  }

  std::string Pass(absl::Duration after = absl::Milliseconds(100), bool master_answers = true) {
    std::vector<Instance> listed;
    pb::SupervisionReply answer = reply;
    for (const auto& [name, instance] : instances) {
      listed.push_back(instance);
      if (instance.role == Role::kMaster || instance.state != State::kRunning ||
          absent.contains(name))
        continue;
      pb::JobStatus& status = *answer.mutable_status();
      auto& member = *(instance.role == Role::kPs ? status.mutable_ps() : status.mutable_workers())
                          ->add_members();
      member.set_id(name);
      member.set_pid(instance.pid);
    }
    std::vector<std::string> done;
    for (const Action& action : reconciler.Reconcile(
             listed, master_answers ? std::optional(answer) : std::nullopt, now += after)) {
      done.push_back(CarryOut(action) + action.name);
    }
    return absl::StrJoin(done, ", ");
  }

  std::string CarryOut(const Action& action) {
    switch (action.kind) {
      case Action::Kind::kStart:
        instances[action.name] = {action.name, action.role, ++last_pid};
        return "start ";
      case Action::Kind::kStop: instances[action.name].state = State::kStopping; return "stop ";
      case Action::Kind::kKill: instances[action.name].state = State::kExited; return "kill ";
      case Action::Kind::kRemove: instances.erase(action.name); return "remove ";
    }
    return "";
  }

  void RequestScale(int workers, int ps) {
    reply.set_scale_request(reply.scale_request() + 1);
    reply.mutable_scale()->set_workers(workers);
    reply.mutable_scale()->set_ps(ps);
  }

  Reconciler reconciler{TestJob()};
  std::map<std::string, Instance> instances;
  std::set<std::string> absent;  // From the master's list.
  pb::SupervisionReply reply;
  absl::Time now;
  int last_pid = 0;
};

TEST_F(ReconcilerTest, BeingKilledFromOutsideIsNoFailure) {
  for (int i = 0; i < 20; ++i) {
    instances["worker-0"].state = State::kExited;
    ASSERT_EQ(Pass(), "remove worker-0, start worker-0");
  }
  EXPECT_EQ(Pass(), "");
}

TEST_F(ReconcilerTest, CrashesBackOffAndInTheEndFailTheJob) {
  for (int i = 0; i < 6; ++i) {
    instances["ps-0"].state = State::kCrashed;
    ASSERT_EQ(Pass(), "remove ps-0");
    ASSERT_EQ(Pass(absl::Seconds(4)), "start ps-0");
  }
  instances["ps-0"].state = State::kCrashed;
  EXPECT_EQ(Pass(), "remove ps-0, kill master, kill worker-0, kill worker-1");
  Pass();
  EXPECT_TRUE(reconciler.finished());
  EXPECT_EQ(reconciler.status().reason(), "BackoffLimitExceeded");
}

TEST_F(ReconcilerTest, ScalingDownStopsWorkersButDrainsPs) {
  RequestScale(3, 2);
  EXPECT_EQ(Pass(), "start ps-1, start worker-2");
  RequestScale(1, 1);
  EXPECT_EQ(Pass(), "stop worker-2, stop worker-1");
  EXPECT_THAT(reconciler.supervision().drain(), testing::ElementsAre("ps-1"));
  EXPECT_EQ(reconciler.supervision().scale_request(), reply.scale_request());
  instances["ps-1"].state = State::kExited;
  EXPECT_EQ(Pass(), "remove ps-1");
  EXPECT_THAT(reconciler.supervision().drain(), testing::IsEmpty());
}

TEST_F(ReconcilerTest, AWorkerThatNeverRegistersIsReplacedAndLaterKilled) {
  absent.insert("worker-0");
  EXPECT_EQ(Pass(absl::Seconds(14)), "");
  EXPECT_EQ(Pass(absl::Seconds(2)), "stop worker-0, start worker-2");
  EXPECT_EQ(Pass(absl::Seconds(30)), "kill worker-0");
}

TEST_F(ReconcilerTest, ASilentMasterIsReplacedAndNobodyElse) {
  Pass();
  EXPECT_EQ(Pass(absl::Hours(1), /*master_answers=*/false), "");
  EXPECT_EQ(Pass(absl::Seconds(11), /*master_answers=*/false), "kill master");
  EXPECT_EQ(Pass({}, /*master_answers=*/false), "remove master, start master");
  EXPECT_EQ(reconciler.supervision().master_restarts(), 1);
}

TEST_F(ReconcilerTest, TheMasterExitsLast) {
  reply.mutable_status()->set_phase(pb::JobStatus::Succeeded);
  EXPECT_EQ(Pass(), "kill ps-0, kill worker-0, kill worker-1");
  Pass();
  EXPECT_FALSE(reconciler.finished());
  instances["master"].state = State::kExited;
  EXPECT_EQ(Pass(), "remove master");
  EXPECT_TRUE(reconciler.finished());
}

}  // namespace
}  // namespace shoal
