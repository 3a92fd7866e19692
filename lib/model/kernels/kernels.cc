#include "lib/model/kernels/kernels.h"

#include "lib/model/kernels/multiply.h"
#include "lib/model/kernels/optimize.h"
#include "lib/model/kernels/vector.h"

namespace shoal::SHOAL_ISA {
namespace {

void SumColumns(const float* matrix, size_t rows, size_t columns, float* sums) {
  [[maybe_unused]] const FlushDenormals scope;
  for (size_t i = 0; i < columns; ++i) sums[i] = 0;
  for (size_t row = 0; row < rows; ++row, matrix += columns) {
    ForEachLane(columns, [&]<typename T>(size_t i, T) {
      Store(sums + i, Load<T>(sums + i) + Load<T>(matrix + i));
    });
  }
}

// Adds lane by lane, which is the order of a scalar loop whatever the width of a vector.
void AddLanes(float value, float& total) { total += value; }
void AddLanes(Vector value, float& total) {
  for (size_t i = 0; i < kLanes; ++i) total += value[i];
}

void Gather(const Lookups& lookups, float* scores) {
  [[maybe_unused]] const FlushDenormals scope;
  const Lookups in = lookups;
  const size_t width = in.dim + in.outputs;
  for (size_t record = 0; record < in.records; ++record) {
    const uint32_t* positions = in.positions + record * in.features;
    for (size_t k = 0; k < in.outputs; ++k) {
      float first_order = 0;
      for (size_t f = 0; f < in.features; ++f)
        first_order += in.rows[positions[f] * width + in.dim + k];
      scores[record * in.outputs + k] = first_order;
    }

    // The sum of all pairs' products is half of: the square of the sum, less the squares.
    float pairwise = 0;
    ForEachLane(in.dim, [&]<typename T>(size_t i, T) {
      T sum{};
      T squares{};
      for (size_t f = 0; f < in.features; ++f) {
        const T value = Load<T>(in.rows + positions[f] * width + i);
        sum += value;
        squares += value * value;
        if (in.concatenated != nullptr) {
          Store(in.concatenated + record * in.concatenated_stride + f * in.dim + i, value);
        }
      }
      if (in.sums == nullptr) return;
      Store(in.sums + record * in.dim + i, sum);
      AddLanes(sum * sum - squares, pairwise);
    });
    if (in.sums != nullptr) scores[record] += 0.5F * pairwise;
  }
}

void Scatter(const Lookups& lookups, const float* score_gradients, float* row_gradients) {
  [[maybe_unused]] const FlushDenormals scope;
  const Lookups in = lookups;
  const size_t width = in.dim + in.outputs;
  for (size_t record = 0; record < in.records; ++record) {
    const uint32_t* positions = in.positions + record * in.features;
    const float score_gradient = score_gradients[record];
    ForEachLane(in.dim, [&]<typename T>(size_t i, T) {
      const T sum = in.sums != nullptr ? Load<T>(in.sums + record * in.dim + i) : T{};
      for (size_t f = 0; f < in.features; ++f) {
        const size_t at = positions[f] * width + i;
        T gradient = Load<T>(row_gradients + at);
        if (in.sums != nullptr) gradient += score_gradient * (sum - Load<T>(in.rows + at));
        if (in.concatenated != nullptr) {
          gradient += Load<T>(in.concatenated + record * in.concatenated_stride + f * in.dim + i);
        }
        Store(row_gradients + at, gradient);
      }
    });
    for (size_t k = 0; k < in.outputs; ++k) {
      const float slope = score_gradients[record * in.outputs + k];
      for (size_t f = 0; f < in.features; ++f)
        row_gradients[positions[f] * width + in.dim + k] += slope;
    }
  }
}

void DrawUniform(uint64_t seed, uint32_t first, size_t count, float center, float radius,
                 float* values) {
  using Integers = uint32_t __attribute__((vector_size(sizeof(Vector))));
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
                                    .gather = Gather,
                                    .scatter = Scatter,
                                    .optimize = Optimize<float>,
                                    .optimize_doubles = Optimize<double>,
                                    .draw_uniform = DrawUniform,
                                    .all_finite = AllFinite};

}  // namespace shoal::SHOAL_ISA
