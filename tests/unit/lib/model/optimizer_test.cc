#include "lib/model/optimizer.h"

#include "lib/base/proto_json.h"
#include "lib/spec/optimizer_rules.h"
#include "lib/spec/spec.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

std::vector<double> SharesOf(const std::string& schedule) {
  const pb::Job job = TestJob({"training.optimizer.schedule=" + schedule});
  std::vector<double> shares;
  for (const int version : {0, 1, 2, 4, 6, 100})
    shares.push_back(ShareAt(version, job.spec().training().optimizer().schedule()));
  return shares;
}

auto Are(const std::vector<double>& shares) {
  return testing::Pointwise(testing::DoubleNear(1e-6), shares);
}

TEST(ScheduleTest, EachTypeHasItsShape) {
  EXPECT_THAT(SharesOf("{type: constant, warmupSteps: 4}"), Are({0.25, 0.5, 0.75, 1, 1, 1}));
  EXPECT_THAT(SharesOf("{type: linear, warmupSteps: 2, decaySteps: 4, finalFraction: 0.2}"),
              Are({0.5, 1, 1, 0.6, 0.2, 0.2}));
  EXPECT_THAT(SharesOf("{type: cosine, decaySteps: 4}"), Are({1, 0.853553, 0.5, 0, 0, 0}));
  EXPECT_THAT(SharesOf("{type: exponential, decaySteps: 2, decayRate: 0.25, finalFraction: 0.01}"),
              Are({1, 0.5, 0.25, 0.0625, 0.015625, 0.01}));
  EXPECT_THAT(SharesOf("{type: step, decaySteps: 3, decayRate: 0.5}"),
              Are({1, 1, 1, 0.5, 0.25, 0}));
  EXPECT_THAT(SharesOf("{type: inverseSqrt, decaySteps: 2}"),
              Are({1, 0.816497, 0.707107, 0.577350, 0.5, 0.140028}));
}

TEST(OverridesTest, APartInheritsWhatStillMeansTheSame) {
  const pb::Job job =
      TestJob({"training.optimizer={type: adam, learningRate: 0.5, beta1: 0.7, l2: 3, overrides: "
               "{wide: {type: adagrad}, dense: {l2: 0}}}"});
  const auto of = [&](pb::Variable::Part part) {
    return OptimizerOf(part, job.spec().training().optimizer()).ShortDebugString();
  };
  EXPECT_EQ(of(pb::Variable::WIDE),
            "type: adagrad learning_rate: 0.05 initial_accumulator: 0.1 l2: 3");
  EXPECT_EQ(of(pb::Variable::DENSE),
            "type: adam learning_rate: 0.5 beta1: 0.7 beta2: 0.999 bias_correction: true epsilon: "
            "1e-08 l2: 0");
  EXPECT_EQ(ToJsonText(ValueOf(ParseJob(ToJsonText(job)))), ToJsonText(job));
}

}  // namespace
}  // namespace shoal
