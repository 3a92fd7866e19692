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
  explicit ReconcilerTest(std::vector<std::string> changes = {})
      : reconciler(TestJob(std::move(changes))) {}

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
      member.set_uid(instance.uid);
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

  Reconciler reconciler;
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
    ASSERT_EQ(Pass(), "");
  }
}

TEST_F(ReconcilerTest, ProcessesThatKeepEndingBeforeTheyJoinAreStartedMoreSlowly) {
  int started = 0;
  for (int pass = 0; pass < 600; ++pass) {
    if (instances.contains("ps-0")) instances["ps-0"].state = State::kExited;
    if (Pass().ends_with("start ps-0")) ++started;
  }
  EXPECT_THAT(started, testing::AllOf(testing::Gt(5), testing::Lt(15)));
  EXPECT_FALSE(HasEnded(reconciler.status()));
}

TEST_F(ReconcilerTest, CrashesBackOffAndInTheEndFailTheJob) {
  for (int i = 0; i < 6; ++i) {
    instances["ps-0"].state = State::kCrashed;
    ASSERT_EQ(Pass(), "remove ps-0");
    ASSERT_EQ(Pass(absl::Seconds(4)), "start ps-0");
  }
  instances["ps-0"].state = State::kCrashed;
  EXPECT_EQ(Pass(), "remove ps-0, kill worker-0, kill worker-1");
  EXPECT_EQ(reconciler.supervision().ending().reason(), "BackoffLimitExceeded");
  instances["master"].state = State::kExited;  // Once it has told its watchers.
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
  Pass();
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

TEST_F(ReconcilerTest, AMasterThatOnlyWeHaveNeverReachedIsLeftAlone) {
  instances["master"].ready = true;
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Pass(absl::Hours(1), /*master_answers=*/false), "");
  instances["master"].ready = false;
  EXPECT_EQ(Pass(absl::Hours(1), /*master_answers=*/false), "kill master");
}

TEST_F(ReconcilerTest, APendingPodIsWaitedForAndIsTheFirstToGo) {
  instances["worker-0"].state = State::kPending;
  EXPECT_EQ(Pass(absl::Hours(1)), "");
  EXPECT_EQ(Pass(absl::Hours(1)), "");
  RequestScale(1, 1);
  EXPECT_EQ(Pass(), "stop worker-0");
}

TEST_F(ReconcilerTest, ANameThatIsTakenIsPassedOver) {
  instances["master"].state = instances["worker-0"].state = State::kBystander;
  EXPECT_EQ(Pass(), "start master-1, start worker-2");
}

TEST_F(ReconcilerTest, APodIsNotBlamedForTheSilenceOfAnEarlierOneWithItsNameAndPid) {
  instances["worker-0"].uid = "new";
  absent.insert("worker-0");
  pb::SupervisionReply::Silent& silent = *reply.add_silent();
  silent.set_id("worker-0");
  silent.set_pid(instances["worker-0"].pid);
  silent.set_uid("old");
  EXPECT_EQ(Pass(), "");
  silent.set_uid("new");
  EXPECT_EQ(Pass(), "stop worker-0, start worker-2");
}

TEST_F(ReconcilerTest, ADrainingPsThatVanishesDoesNotPassThatOnToItsName) {
  RequestScale(2, 2);
  Pass();
  RequestScale(2, 1);
  Pass();
  instances.erase("ps-1");
  RequestScale(2, 2);
  EXPECT_EQ(Pass(), "start ps-1");
  EXPECT_THAT(reconciler.supervision().drain(), testing::IsEmpty());
}

TEST_F(ReconcilerTest, WorkersMakeRoomForTheOnlyPs) {
  instances["ps-0"].state = State::kCrowdedOut;
  EXPECT_EQ(Pass(), "");
  EXPECT_EQ(Pass(absl::Seconds(11)), "stop worker-1, stop worker-0");
  instances["worker-0"].state = instances["worker-1"].state = State::kExited;
  EXPECT_EQ(Pass(), "remove worker-0, remove worker-1");
  instances["ps-0"].state = State::kPending;
  EXPECT_EQ(Pass(), "start worker-0, start worker-1");
}

TEST_F(ReconcilerTest, ARefusedMasterIsTriedAgainAndIsNoRestart) {
  instances.erase("master");
  reconciler.OnRefused(Role::kMaster, absl::ResourceExhaustedError("quota"), now);
  EXPECT_EQ(Pass(absl::Milliseconds(1), /*master_answers=*/false), "");
  EXPECT_THAT(reconciler.RefusalOf(Role::kMaster), FailsWith("quota"));
  EXPECT_EQ(Pass(absl::Seconds(1), /*master_answers=*/false), "start master");
  EXPECT_EQ(reconciler.supervision().master_restarts(), 0);
  Pass();
  EXPECT_THAT(reconciler.RefusalOf(Role::kMaster), IsOk());
}

TEST_F(ReconcilerTest, ADeadlineAsksForACheckpointButDoesNotWaitForEver) {
  reconciler.Edit(TestJob({"activeDeadlineSeconds=60"}).spec());
  EXPECT_EQ(Pass(absl::Seconds(61)), "");
  EXPECT_TRUE(reconciler.supervision().suspend());
  EXPECT_EQ(reconciler.supervision().suspend_as().reason(), "DeadlineExceeded");
  EXPECT_EQ(Pass(absl::Seconds(30), /*master_answers=*/false),
            "kill master, kill ps-0, kill worker-0, kill worker-1");
  EXPECT_EQ(reconciler.status().reason(), "DeadlineExceeded");
}

TEST_F(ReconcilerTest, AJobThatEndedUnwatchedIsAskedBeforeItsDeadlineIsHeldAgainstIt) {
  reply.mutable_status()->set_phase(pb::JobStatus::Running);
  reconciler.Edit(TestJob({"activeDeadlineSeconds=60"}).spec());
  Pass();
  for (auto& [name, instance] : instances) {
    instance.state = State::kExited;
    instance.succeeded = true;
  }
  EXPECT_THAT(Pass(absl::Hours(1), /*master_answers=*/false), testing::HasSubstr("start master"));
  instances["master"].state = State::kPending;
  EXPECT_EQ(Pass(absl::Hours(1), /*master_answers=*/false),
            "kill ps-0, kill worker-0, kill worker-1");
  instances["master"].state = State::kRunning;
  reply.mutable_status()->set_phase(pb::JobStatus::Succeeded);
  Pass();
  EXPECT_EQ(reconciler.status().phase(), pb::JobStatus::Succeeded);
}

TEST_F(ReconcilerTest, WhatSharesASilentMastersMachineIsReplacedWithItButStoppedOnlyOnceItIsLost) {
  Pass();
  EXPECT_TRUE(reconciler.has_master());
  Pass({}, /*master_answers=*/false);
  EXPECT_EQ(Pass(absl::Seconds(11), /*master_answers=*/false), "kill master");
  EXPECT_THAT(reconciler.gone_silent(), testing::ElementsAre("master"));
  EXPECT_FALSE(reconciler.has_master());
  instances["ps-0"].is_doubtful = true;
  absent.insert("ps-0");
  EXPECT_EQ(Pass({}, /*master_answers=*/false), "remove master, start master, start ps-1");
  EXPECT_EQ(Pass(), "");
  EXPECT_EQ(Pass(absl::Seconds(11)), "stop ps-0");
}

TEST_F(ReconcilerTest, WithNoPsASuspensionHasNothingToWaitFor) {
  instances["ps-0"].state = State::kPending;
  reconciler.Suspend();
  Pass();
  EXPECT_EQ(reconciler.status().phase(), pb::JobStatus::Suspended);
}

TEST_F(ReconcilerTest, ASuspensionWaitsForAMasterButNotForEver) {
  reply.mutable_status()->set_phase(pb::JobStatus::Running);
  Pass();
  instances["master"].state = State::kPending;
  reconciler.Suspend();
  EXPECT_EQ(Pass({}, /*master_answers=*/false), "");
  EXPECT_THAT(Pass(absl::Minutes(3), /*master_answers=*/false), testing::HasSubstr("kill ps-0"));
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

// Its workers are a program that ends by itself.
class ProgramsTest : public ReconcilerTest {
 protected:
  ProgramsTest()
      : ReconcilerTest({"model.type=custom", "worker.command=[x]", "data=null",
                        "modelServers=[{name: side, command: [x]}]"}) {}

  void SetUp() override {
    ASSERT_EQ(Pass(),
              "start master, start ps-0, start worker-0, start worker-1, start server-side-0");
  }

  void Succeed(const std::string& name) {
    instances[name].state = State::kExited;
    instances[name].succeeded = true;
  }
};

TEST_F(ProgramsTest, OneThatHasSucceededStaysDoneAndOneThatWasKilledDoesNot) {
  Succeed("worker-0");
  instances["worker-1"].state = State::kExited;
  EXPECT_EQ(Pass(), "remove worker-1, start worker-1");
  EXPECT_EQ(Pass(), "");
  EXPECT_THAT(reconciler.supervision().completed(), testing::ElementsAre("worker-0"));
  RequestScale(0, 1);
  EXPECT_EQ(Pass(), "stop worker-1");
  RequestScale(1, 1);
  EXPECT_EQ(Pass(), "");
}

TEST_F(ProgramsTest, AReplacementHasTheSameIndexEvenIfTheNameIsTaken) {
  instances["worker-0"].state = State::kBystander;
  EXPECT_EQ(Pass(), "start worker-0-1");
  RequestScale(1, 1);
  EXPECT_EQ(Pass(), "stop worker-1");
}

TEST_F(ProgramsTest, OneMayTakeAsLongAsItLikesToJoin) {
  absent = {"worker-0", "server-side-0"};
  for (int i = 0; i < 100; ++i) ASSERT_EQ(Pass(absl::Seconds(1)), "");
}

TEST_F(ProgramsTest, OneThatHasYetToJoinHasALeaseFromWhenItsMachineIsDoubted) {
  absent = {"worker-0"};
  Pass();
  Pass(absl::Hours(1));
  instances["worker-0"].is_doubtful = true;
  EXPECT_EQ(Pass(), "");
  EXPECT_THAT(Pass(absl::Seconds(11)), testing::HasSubstr("stop worker-0"));
}

TEST_F(ProgramsTest, AServerThatEndsWithoutJoiningHasCrashed) {
  Succeed("server-side-0");
  EXPECT_EQ(Pass(), "remove server-side-0");
  EXPECT_EQ(reconciler.supervision().crashes_size(), 1);
}

}  // namespace
}  // namespace shoal
