#include <cmath>
#include <numeric>

#include "lib/base/random.h"
#include "lib/model/isa.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

TEST(RowKernelsTest, SoftmaxAndDotAreAccurateAndTheSameOnEveryInstructionSet) {
  Random random(1);
  for (size_t count = 1; count < 70; ++count) {
    std::vector<float> logits(count);
    for (float& logit : logits) logit = static_cast<float>(60 * random.Uniform());
    if (count > 1) logits[count / 2] = -std::numeric_limits<float>::infinity();
    double total = 0;
    for (const double logit : logits) total += std::exp(logit);

    std::vector<float> plain = logits;
    baseline::kKernels.softmax(plain.data(), count);
    for (size_t i = 0; i < count; ++i) {
      const double wanted = std::exp(double{logits[i]}) / total;
      EXPECT_NEAR(plain[i], wanted, 5e-6 * wanted);
    }
    const float dot = baseline::kKernels.dot(plain.data(), plain.data(), count);
    EXPECT_NEAR(dot, std::inner_product(plain.begin(), plain.end(), plain.begin(), 0.0), 1e-6);

    for (const char* name : {"avx2", "avx512"}) {
      const absl::StatusOr<Isa> isa = ChooseIsa(name);
      if (!isa.ok()) continue;
      std::vector<float> own = logits;
      isa->kernels->softmax(own.data(), count);
      EXPECT_EQ(own, plain) << name;
      EXPECT_EQ(isa->kernels->dot(own.data(), own.data(), count), dot) << name;
    }
  }
}

}  // namespace
}  // namespace shoal
