#include "lib/model/kernels/kernels.h"

#include "lib/model/kernels/halves.h"
#include "lib/model/kernels/lookups.h"
#include "lib/model/kernels/multiply.h"
#include "lib/model/kernels/multiply_bfloat16.h"
#include "lib/model/kernels/multiply_sparse.h"
#include "lib/model/kernels/optimize.h"
#include "lib/model/kernels/rows.h"
#include "lib/model/kernels/vector.h"

namespace shoal::SHOAL_ISA {
namespace {

void Multiply(const Product& product, float* scratch) {
  [[maybe_unused]] const FlushDenormals scope;
  if (MultiplySparse(product, scratch)) return;
  if (product.bfloat16) return MultiplyBfloat16(product, scratch);
  if (product.m == 1 && !product.a.transposed && !product.b.transposed)
    return MultiplyOneRow(product);
  MultiplyDense<FloatStep>(product, scratch);
}

void SumColumns(const float* matrix, size_t rows, size_t columns, float* sums) {
  [[maybe_unused]] const FlushDenormals scope;
  for (size_t i = 0; i < columns; ++i) sums[i] = 0;
  for (size_t row = 0; row < rows; ++row, matrix += columns) {
    ForEachLane(columns, [&]<typename T>(size_t i, T) {
      Store(sums + i, Load<T>(sums + i) + Load<T>(matrix + i));
    });
  }
}

void AddRows(const float* matrix, size_t rows, size_t columns, const uint32_t* positions,
             float* sums) {
  for (size_t row = 0; row < rows; ++row, matrix += columns) {
    float* sum = sums + positions[row] * columns;
    ForEachLane(columns, [&]<typename T>(size_t i, T) {
      Store(sum + i, Load<T>(sum + i) + Load<T>(matrix + i));
    });
  }
}

void DrawUniform(uint64_t seed, uint32_t first, size_t count, float center, float radius,
                 float* values) {
  using Signed = int32_t __attribute__((vector_size(sizeof(Vector))));
  Integers lane{};
  for (size_t i = 0; i < kLanes; ++i) lane[i] = i;
  for (size_t i = 0; i < count; i += kLanes) {
    // MurmurHash3's 32-bit finalizer, with the seed's halves mixed in at two depths.
    Integers x =
        (lane + static_cast<uint32_t>(first + i)) * 0x9e3779b9 + static_cast<uint32_t>(seed);
    x = (x ^ (x >> 16)) * 0x85ebca6b ^ static_cast<uint32_t>(seed >> 32);
    x = (x ^ (x >> 13)) * 0xc2b2ae35;
    const Signed bits = __builtin_convertvector(x ^ (x >> 16), Signed) >> 8;
    const Vector drawn = center + radius * (__builtin_convertvector(bits, Vector) * 0x1p-23F);
    if (i + kLanes <= count) {
      Store(values + i, drawn);
    } else {
      for (size_t j = 0; i + j < count; ++j) values[i + j] = drawn[j];
    }
  }
}

bool AllFinite(const float* values, size_t count) {
  constexpr uint32_t kExponent = 0x7f800000;
  uint32_t largest = 0;
  for (size_t i = 0; i < count; ++i) {
    const uint32_t exponent = __builtin_bit_cast(uint32_t, values[i]) & kExponent;
    largest = exponent > largest ? exponent : largest;
  }
  return largest != kExponent;
}

}  // namespace

constinit const Kernels kKernels = {.multiply = Multiply,
                                    .sum_columns = SumColumns,
                                    .add_rows = AddRows,
                                    .add_scaled = AddScaled,
                                    .gate = Gate,
                                    .dot = Dot,
                                    .count_at_least = CountAtLeast,
                                    .softmax = Softmax,
                                    .gather = Gather,
                                    .scatter = Scatter,
                                    .optimize = Optimize<float>,
                                    .optimize_doubles = Optimize<double>,
                                    .draw_uniform = DrawUniform,
                                    .all_finite = AllFinite,
                                    .narrow = Narrow,
                                    .widen = Widen};

}  // namespace shoal::SHOAL_ISA
