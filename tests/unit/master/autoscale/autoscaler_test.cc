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
  autoscaler.Update({.workers = {}, .ps = ps, .is_training = true, .now = absl::UnixEpoch()});
  return autoscaler.holds_training();
}

TEST(AutoscalerTest, TrainingWaitsForAMissingPsButNotForOneTooManyToGo) {
  EXPECT_TRUE(HoldsTraining(NearlyFullPs({6})));
  EXPECT_FALSE(HoldsTraining(NearlyFullPs({3, 3})));
  EXPECT_FALSE(HoldsTraining(NearlyFullPs({2, 2, 2})));
}

}  // namespace
}  // namespace shoal
