#pragma once

#include "lib/model/kernels/kernels.h"
#include "lib/model/kernels/vector.h"

// From a batch's rows to its records, and back. The rows are all over the cache, so each is visited
// as few times as the registers allow.
namespace shoal::SHOAL_ISA {

// Adds lane by lane, which is the order of a scalar loop whatever the width of a vector.
inline void AddLanes(float value, float& total) { total += value; }
inline void AddLanes(Vector value, float& total) {
  for (size_t i = 0; i < kLanes; ++i) total += value[i];
}

// Cuts an embedding into pieces of kCount times T, and calls visit<T, kCount>(first, width of a T).
template <typename Visit>
[[gnu::always_inline]] inline void ForEachPiece(size_t dim, Visit visit) {
  size_t i = 0;
  for (; i + 2 * kLanes <= dim; i += 2 * kLanes) visit.template operator()<Vector, 2>(i, kLanes);
  for (; i + kLanes <= dim; i += kLanes) visit.template operator()<Vector, 1>(i, kLanes);
  for (; i < dim; ++i) visit.template operator()<float, 1>(i, 1);
}

template <bool kPairs, bool kConcatenates>
void GatherAll(const Lookups& lookups, float* scores) {
  const Lookups in = lookups;
  const size_t width = in.dim + in.outputs;
  for (size_t record = 0; record < in.records; ++record) {
    const uint32_t* positions = in.positions + record * in.features;
    // The sum of all pairs' products is half of: the square of the sum, less the squares.
    float pairwise = 0;
    ForEachPiece(in.dim, [&]<typename T, size_t kCount>(size_t first, size_t step) {
      T sum[kCount] = {};
      T squares[kCount] = {};
      for (size_t f = 0; f < in.features; ++f) {
        const float* row = in.rows + positions[f] * width;
        for (size_t c = 0, i = first; c < kCount; ++c, i += step) {
          const T value = Load<T>(row + i);
          sum[c] += value;
          squares[c] += value * value;
          if constexpr (kConcatenates)
            Store(in.concatenated + record * in.concatenated_stride + f * in.dim + i, value);
        }
      }
      for (size_t c = 0; kPairs && c < kCount; ++c) {
        Store(in.sums + record * in.dim + first + c * step, sum[c]);
        AddLanes(sum[c] * sum[c] - squares[c], pairwise);
      }
    });
    for (size_t k = 0; k < in.outputs; ++k) {
      float first_order = 0;
      for (size_t f = 0; f < in.features; ++f)
        first_order += in.rows[positions[f] * width + in.dim + k];
      scores[record * in.outputs + k] = first_order;
    }
    if constexpr (kPairs) scores[record] += 0.5F * pairwise;
  }
}

template <bool kPairs, bool kConcatenates>
void ScatterAll(const Lookups& lookups, const float* score_gradients, float* row_gradients) {
  const Lookups in = lookups;
  const size_t width = in.dim + in.outputs;
  for (size_t record = 0; record < in.records; ++record) {
    const uint32_t* positions = in.positions + record * in.features;
    const float score_gradient = score_gradients[record];
    ForEachPiece(in.dim, [&]<typename T, size_t kCount>(size_t first, size_t step) {
      T sum[kCount] = {};
      for (size_t c = 0; kPairs && c < kCount; ++c)
        sum[c] = Load<T>(in.sums + record * in.dim + first + c * step);
      for (size_t f = 0; f < in.features; ++f) {
        const size_t row = positions[f] * width;
        for (size_t c = 0, i = first; c < kCount; ++c, i += step) {
          T gradient = Load<T>(row_gradients + row + i);
          if constexpr (kPairs) gradient += score_gradient * (sum[c] - Load<T>(in.rows + row + i));
          if constexpr (kConcatenates)
            gradient += Load<T>(in.concatenated + record * in.concatenated_stride + f * in.dim + i);
          Store(row_gradients + row + i, gradient);
        }
      }
    });
    for (size_t k = 0; k < in.outputs; ++k) {
      const float slope = score_gradients[record * in.outputs + k];
      for (size_t f = 0; f < in.features; ++f)
        row_gradients[positions[f] * width + in.dim + k] += slope;
    }
  }
}

inline void Gather(const Lookups& in, float* scores) {
  [[maybe_unused]] const FlushDenormals scope;
  if (in.sums == nullptr)
    return (in.concatenated == nullptr ? GatherAll<false, false> : GatherAll<false, true>)(in,
                                                                                           scores);
  (in.concatenated == nullptr ? GatherAll<true, false> : GatherAll<true, true>)(in, scores);
}

inline void Scatter(const Lookups& in, const float* score_gradients, float* row_gradients) {
  [[maybe_unused]] const FlushDenormals scope;
  const auto scatter =
      in.sums == nullptr
          ? (in.concatenated == nullptr ? ScatterAll<false, false> : ScatterAll<false, true>)
          : (in.concatenated == nullptr ? ScatterAll<true, false> : ScatterAll<true, true>);
  scatter(in, score_gradients, row_gradients);
}

}  // namespace shoal::SHOAL_ISA
