#include "operator/local/machine.h"

#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

constexpr Machine kLaptop = {.cpus = 8, .memory_bytes = int64_t{8} << 30};

absl::Status Fits(std::vector<std::string> changes) {
  return CheckFits(TestJob(std::move(changes)).spec(), kLaptop);
}

TEST(MachineTest, AJobIsRefusedForItsProcessesOrItsMemory) {
  EXPECT_THAT(Fits({"worker.replicas=64"}), IsOk());
  EXPECT_THAT(Fits({"worker.replicas=1000"}), FailsWith("8 CPUs can run 800"));
  EXPECT_THAT(Fits({"worker.replicas=600"}), FailsWith("this machine has 8.00"));
  const std::string layers = "model={type: mlp, task: regression, hidden: [8192, 8192, 8192]}";
  EXPECT_THAT(Fits({layers}), IsOk());
  EXPECT_THAT(Fits({layers, "worker.replicas=8"}), FailsWith("spec.model.hidden"));
}

TEST(MachineTest, AJobMayBeScaledAsFarAsItCouldHaveStarted) {
  const int workers = MostReplicas(TestJob().spec(), kLaptop) - 1;
  EXPECT_THAT(Fits({"worker.replicas=" + std::to_string(workers)}), IsOk());
  EXPECT_THAT(Fits({"worker.replicas=" + std::to_string(workers + 1)}), FailsWith("memory"));
}

}  // namespace
}  // namespace shoal
