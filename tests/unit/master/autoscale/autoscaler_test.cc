#include "master/autoscale/autoscaler.h"

#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

// Ps that hold so many partitions each, and have used 80% of their memory.
Members NearlyFullPs(const std::vector<int>& partitions) {
  Members members;
  for (const int count : partitions) {
    pb::PsReport& report = *members[members.size() + 1].report.mutable_ps();
    for (int i = 0; i < count; ++i) report.add_partitions();
    report.set_memory_bytes(80);
    report.set_memory_limit_bytes(100);
  }
  return members;
}

// The job has 6 partitions, and wants 2 ps, which is also the most that it may have.
bool HoldsTraining(const Members& ps) {
  EventLog events;
  Autoscaler autoscaler(TestJob({"ps={replicas: 2, partitions: 6}"}).spec(), {}, events);
  pb::Supervision supervision;
  supervision.mutable_replicas()->set_ps(2);
  supervision.mutable_ps_autoscale()->set_max_replicas(2);
  autoscaler.OnSupervision(supervision, absl::UnixEpoch());
  autoscaler.Update({.workers = {},
                     .ps = ps,
                     .is_training = true,
                     .now = absl::UnixEpoch(),
                     .are_copies_at_rest = true});
  return autoscaler.holds_training();
}

TEST(AutoscalerTest, TrainingWaitsForAMissingPsButNotForOneTooManyToGo) {
  EXPECT_TRUE(HoldsTraining(NearlyFullPs({6})));
  EXPECT_FALSE(HoldsTraining(NearlyFullPs({3, 3})));
  EXPECT_FALSE(HoldsTraining(NearlyFullPs({2, 2, 2})));
}

TEST(AutoscalerTest, SecondCopiesGetThePsThatTheyNeed) {
  EventLog events;
  Autoscaler autoscaler(TestJob({"ps={partitions: 6}"}).spec(), {}, events);
  pb::Supervision supervision;
  supervision.mutable_replicas()->set_ps(1);
  supervision.mutable_replicas()->set_copies(2);
  supervision.mutable_ps_autoscale()->set_max_replicas(6);
  autoscaler.OnSupervision(supervision, absl::UnixEpoch());
  EXPECT_EQ(autoscaler.replicas().ps(), 2);

  Members ps = NearlyFullPs({3, 3});  // They have found no room for a second copy.
  for (auto& [id, one] : ps) one.report.mutable_ps()->set_memory_bytes(55);
  autoscaler.Update(
      {.workers = {}, .ps = ps, .now = absl::UnixEpoch(), .are_copies_at_rest = true});
  EXPECT_EQ(autoscaler.replicas().ps(), 5);
}

}  // namespace
}  // namespace shoal
