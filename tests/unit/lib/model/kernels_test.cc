#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "lib/base/random.h"
#include "lib/model/isa.h"
#include "lib/model/optimizer.h"
#include "sdk/client/conversions.h"
#include "tests/support/golden_steps.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using Floats = std::vector<float>;
using testing::FloatNear;
using testing::Pointwise;

Floats Noise(size_t count, uint64_t seed) {
  Random random(seed);
  Floats values(count);
  for (float& value : values) value = static_cast<float>(2 * random.Uniform() - 1);
  return values;
}

Floats Multiplied(const Kernels& kernels, Product product) {
  Floats c(product.m * product.c_stride, -7);
  Floats scratch(ProductScratch(product));
  product.c = c.data();
  kernels.multiply(product, scratch.data());
  return c;
}

Floats Rounded(const Kernels& kernels, Half half, Floats values, uint32_t seed = 0) {
  std::vector<uint16_t> halves(values.size());
  kernels.narrow(half, values.data(), values.size(), seed, halves.data());
  kernels.widen(half, halves.data(), values.size(), values.data());
  return values;
}

Floats MultipliedPlainly(const Product& p) {
  const auto at = [](const Product::Operand& matrix, size_t row, size_t column) -> double {
    return matrix
        .values[matrix.transposed ? column * matrix.stride + row : row * matrix.stride + column];
  };
  Floats c(p.m * p.c_stride, -7);
  for (size_t i = 0; i < p.m * p.n; ++i) {
    const size_t row = i / p.n;
    const size_t column = i % p.n;
    double sum = p.bias != nullptr ? p.bias[column] : 0;
    for (size_t k = 0; k < p.k; ++k) sum += at(p.a, row, k) * at(p.b, k, column);
    const bool shut =
        (p.relu && sum < 0) || (p.gate != nullptr && p.gate[row * p.c_stride + column] <= 0);
    c[row * p.c_stride + column] = shut ? 0 : static_cast<float>(sum);
  }
  return c;
}

class KernelsTest : public testing::TestWithParam<Isa> {
 protected:
  void SetUp() override {
    if (!GetParam().usable) GTEST_SKIP() << "this CPU lacks " << GetParam().name;
  }

  // `run` takes kernels and returns what they computed.
  template <typename Run>
  void ExpectBaselineBits(Run run) {
    EXPECT_EQ(run(kernels), run(baseline::kKernels));
  }

  const Kernels& kernels = *GetParam().kernels;
};

TEST_P(KernelsTest, ARowAloneGetsTheBitsThatItGetsAmongOthers) {
  constexpr size_t kColumns = 141;
  constexpr size_t kDepth = 600;
  const Floats a = Noise(5 * kDepth, 1);
  const Floats b = Noise(kDepth * kColumns, 2);
  const Floats bias = Noise(kColumns, 3);
  Product product{.m = 5,
                  .n = kColumns,
                  .k = kDepth,
                  .a = {a.data(), kDepth},
                  .b = {b.data(), kColumns},
                  .c_stride = kColumns,
                  .bias = bias.data()};
  Floats among_others = Multiplied(kernels, product);
  among_others.resize(kColumns);
  product.m = 1;
  EXPECT_EQ(Multiplied(kernels, product), among_others);
}

TEST_P(KernelsTest, ProductsOfEveryShapeMatchTheBaselineAndThePlainSum) {
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    const size_t m = 1 + random.Below(20);
    const size_t n = round == 0 ? 300 : 1 + random.Below(140);
    const size_t k = round == 0 ? 600 : random.Below(40);
    const bool turn_a = round % 3 == 1;
    const bool turn_b = round % 3 == 2;
    const Floats a = Noise(m * k, 1);
    const Floats b = Noise(k * n, 2);
    const Floats extra = Noise(m * (n + 3), 3);
    const Product product{.m = m,
                          .n = n,
                          .k = k,
                          .a = {a.data(), turn_a ? m : k, turn_a},
                          .b = {b.data(), turn_b ? k : n, turn_b},
                          .c_stride = n + 3,
                          .bias = round % 2 == 0 ? extra.data() : nullptr,
                          .relu = round % 4 == 0,
                          .gate = round % 5 == 1 ? extra.data() : nullptr};
    const Floats c = Multiplied(kernels, product);
    ASSERT_THAT(c, Pointwise(FloatNear(1e-4), MultipliedPlainly(product))) << round;
    ASSERT_THAT(c, Pointwise(FloatNear(1e-4), Multiplied(baseline::kKernels, product))) << round;

    const Floats narrow_a = Rounded(kernels, Half::kBfloat16, a);
    const Floats narrow_b = Rounded(kernels, Half::kBfloat16, b);
    Product narrow = product;
    narrow.bfloat16 = true;
    const Floats narrow_c = Multiplied(kernels, narrow);
    narrow.a.values = narrow_a.data();
    narrow.b.values = narrow_b.data();
    ASSERT_THAT(narrow_c, Pointwise(FloatNear(1e-3), MultipliedPlainly(narrow))) << round;
  }
}

TEST_P(KernelsTest, PassingOverZerosChangesNoBit) {
  Random random(2);
  for (int round = 0; round < 300; ++round) {
    const size_t m = 1 + random.Below(200);
    const size_t n = 1 + random.Below(200);
    const size_t k = random.Below(150);
    const bool in_b = round % 3 == 0;
    const bool turn_b = round % 3 == 1;
    Floats a = Noise(m * k, 1);
    Floats b = Noise(k * n, 2);
    const double kept = 0.5 * random.Uniform();  // Some are too dense to gain.
    for (float& value : in_b ? b : a) value = random.Uniform() < kept ? value : 0;
    const Floats extra = Noise(m * (n + 3), 3);
    Product product{.m = m,
                    .n = n,
                    .k = k,
                    .a = {a.data(), in_b ? m : k, in_b},
                    .b = {b.data(), turn_b ? k : n, turn_b},
                    .c_stride = n + 3,
                    .bias = round % 3 == 2 ? extra.data() : nullptr,
                    .relu = round % 3 == 2,
                    .gate = turn_b ? extra.data() : nullptr};
    const Floats dense = Multiplied(kernels, product);
    product.sparse = in_b ? Product::Sparse::kB : Product::Sparse::kA;
    ASSERT_EQ(Multiplied(kernels, product), dense) << round;
  }
}

TEST_P(KernelsTest, EveryFiniteFloat16IsWidenedExactlyAndNarrowedBack) {
  std::vector<uint16_t> halves;
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    if ((bits & 0x7c00) != 0x7c00) halves.push_back(bits);
  }
  Floats values(halves.size());
  kernels.widen(Half::kFloat16, halves.data(), halves.size(), values.data());
  for (size_t i = 0; i < halves.size(); ++i)
    ASSERT_EQ(values[i], static_cast<float>(std::bit_cast<_Float16>(halves[i])));
  for (const uint32_t seed : {0, 7})
    EXPECT_EQ(Rounded(kernels, Half::kFloat16, values, seed), values);
}

TEST_P(KernelsTest, NarrowingTakesTheNearestAndHidesNoDivergence) {
  const float largest = std::numeric_limits<float>::max();
  EXPECT_EQ(Rounded(kernels, Half::kFloat16, {1.0004F, -1.0006F, 1e6F, 0x1.4p-24F, 0x1p-26F}),
            (Floats{1, -0x1.004p0F, INFINITY, 0x1p-24F, 0}));
  EXPECT_EQ(Rounded(kernels, Half::kBfloat16, {1.003F, -1.005F, largest, NAN}),
            (Floats{1, -0x1.02p0F, 0x1.fep127F, INFINITY}));
}

TEST_P(KernelsTest, NarrowingAtRandomIsRightOnAverage) {
  for (const Half half : {Half::kFloat16, Half::kBfloat16}) {
    for (const float value : {1.0001F, -0x1.002p-20F}) {
      const Floats values(100'000, value);
      const Floats rounded = Rounded(kernels, half, values, /*seed=*/3);
      EXPECT_NEAR(std::reduce(rounded.begin(), rounded.end(), 0.0) / 100'000 / value, 1,
                  std::abs(value) > 1 ? 2e-5 : 1e-4);
      EXPECT_EQ(rounded, Rounded(baseline::kKernels, half, values, /*seed=*/3));
    }
  }
}

TEST_P(KernelsTest, ARowsBitsDoNotDependOnItsBatch) {
  const Floats a = Noise(size_t{13} * 301, 1);
  const Floats b = Noise(size_t{301} * 37, 2);
  const Floats all =
      Multiplied(kernels, {13, 37, 301, {a.data(), 301}, {b.data(), 37}, nullptr, 37});
  for (ptrdiff_t row = 0; row < 13; ++row) {
    EXPECT_EQ(Multiplied(kernels, {1, 37, 301, {&a[row * 301], 301}, {b.data(), 37}, nullptr, 37}),
              Floats(all.begin() + row * 37, all.begin() + (row + 1) * 37));
  }
}

TEST_P(KernelsTest, LookupsGiveTheBaselinesBits) {
  for (const size_t dim : {0, 1, 7, 16, 37, 61}) {
    ExpectBaselineBits([&](const Kernels& set) {
      const std::vector<uint32_t> positions = {0, 2, 2, 1, 0, 3};
      const Floats rows = Noise(4 * (dim + 1), 1);
      std::array results = {Floats(2), Floats(2 * dim), Floats(6 * dim), Floats(rows.size())};
      auto& [scores, sums, concatenated, gradients] = results;
      const Lookups lookups{
          2, 3, dim, 1, positions.data(), rows.data(), sums.data(), concatenated.data(), 3 * dim};
      set.gather(lookups, scores.data());
      set.scatter(lookups, Noise(2, 2).data(), gradients.data());
      return results;
    });
  }
}

TEST_P(KernelsTest, ElementwiseKernelsGiveTheBaselinesBits) {
  for (const size_t width : {1, 17, 100}) {
    ExpectBaselineBits([&](const Kernels& set) {
      const Floats gradients = Noise(3 * width, 1);
      std::array results = {Floats(3 * width, 0.1F), Floats(width), Floats(width)};
      float* const row = results[0].data();
      for (const GoldenSteps& golden : GoldenOptimizerSteps()) {
        std::fill_n(row + width, 2 * width, 0.1F);
        set.optimize(UpdateAt({}, ValueOf(ToProto(golden.optimizer))),
                     {&row, 1, 0, width, width, gradients.data(), width});
      }
      set.sum_columns(gradients.data(), 3, width, results[1].data());
      set.draw_uniform(99, 5, width, 1, 0.5F, results[2].data());
      return results;
    });
  }
}

// Each of the four cases is there five times, so that it meets both a vector and the tail.
TEST_P(KernelsTest, OptimizersReachTheGoldenValues) {
  constexpr size_t kWidth = 20;
  for (const GoldenSteps& golden : GoldenOptimizerSteps()) {
    const pb::OptimizerSpec optimizer = ValueOf(ToProto(golden.optimizer));
    SCOPED_TRACE(optimizer.ShortDebugString());
    Floats values(3 * kWidth);
    Floats gradients(kWidth);
    for (size_t i = 0; i < kWidth; ++i) {
      values[i] = 1;
      values[kWidth + i] = static_cast<float>(FirstValueOfSlot(optimizer, 0));
      gradients[i] = static_cast<float>(1 + i % 4);
    }
    float* const row = values.data();
    for (const int step : {0, 1}) {
      kernels.optimize(UpdateAt({step, step}, optimizer),
                       {&row, 1, 0, kWidth, kWidth, gradients.data(), kWidth});
      for (size_t i = 0; i < kWidth; ++i) {
        const double expected = golden.after[step][i % 4];
        EXPECT_NEAR(values[i], expected, 2e-6 * std::abs(expected));
      }
    }
  }
}

TEST_P(KernelsTest, AWeightThatHasHadNoGradientStaysWithoutAnAccumulator) {
  for (const Update::Rule rule : {Update::Rule::kAdagrad, Update::Rule::kFtrl}) {
    Floats values = {1, 0, 0};
    float* const row = values.data();
    const float gradient = 0;
    kernels.optimize({.rule = rule, .rate = 1, .power = 0.5}, {&row, 1, 0, 1, 1, &gradient, 1});
    EXPECT_EQ(values, (Floats{1, 0, 0}));
  }
}

TEST_P(KernelsTest, DrawsAreUniformAndDependOnlyOnTheirPosition) {
  Floats whole(10'000);
  Floats part(20);
  kernels.draw_uniform(7, 0, whole.size(), 0, 2, whole.data());
  kernels.draw_uniform(7, 33, part.size(), 0, 2, part.data());
  EXPECT_EQ(part, Floats(whole.begin() + 33, whole.begin() + 53));
  EXPECT_NEAR(std::reduce(whole.begin(), whole.end()) / 10'000, 0, 0.05);
  EXPECT_NEAR(std::inner_product(whole.begin(), whole.end(), whole.begin(), 0.0) / 10'000, 4.0 / 3,
              0.05);
}

TEST_P(KernelsTest, FindsAValueThatIsNotFiniteAnywhere) {
  using Limits = std::numeric_limits<float>;
  Floats values(70, -Limits::max());
  EXPECT_TRUE(kernels.all_finite(values.data(), values.size()));
  for (float& value : values) {
    for (const float bad : {Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()}) {
      value = bad;
      EXPECT_FALSE(kernels.all_finite(values.data(), values.size()));
    }
    value = 0;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, KernelsTest, testing::ValuesIn(AllIsas().begin(), AllIsas().end()),
                         [](const auto& instance) { return instance.param.name; });

}  // namespace
}  // namespace shoal
