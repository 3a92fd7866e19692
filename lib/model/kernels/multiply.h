#pragma once

#include "lib/model/kernels/kernels.h"
#include "lib/model/kernels/vector.h"

// The matrix product. A tile of C stays in registers while k runs from first to last, so each
// element is summed in one order whatever the shapes. A few rows of A stay in L1 while a packed
// block of B streams past them from L2.
namespace shoal::SHOAL_ISA {

inline constexpr size_t kPanelVectors = kRegisters / 8;
inline constexpr size_t kPanelColumns = kPanelVectors * kLanes;
static_assert(kPanelColumns <= kWidestPanel);

// One step of a sum over k: what a value of A and a vector of B add to it.
struct FloatStep {
  static Vector Add(const float* a, Vector b, Vector sum) { return MultiplyAdd(*a, b, sum); }
};

// Copies `columns` columns of B from `first` into a panel of whole vectors, k by k.
inline void PackPanel(const Product& p, size_t first, size_t columns, float* panel) {
  const size_t width = (columns + kLanes - 1) / kLanes * kLanes;
  if (!p.b.transposed && columns == kPanelColumns) {
    for (size_t k = 0; k < p.k; ++k) {
      __builtin_memcpy(panel + k * kPanelColumns, p.b.values + k * p.b.stride + first,
                       kPanelColumns * sizeof(float));
    }
    return;
  }
  if (p.b.transposed && columns == width)
    return Transpose(p.b.values + first * p.b.stride, p.b.stride, columns, p.k, panel, width);
  const size_t k_step = p.b.transposed ? 1 : p.b.stride;
  const size_t column_step = p.b.transposed ? p.b.stride : 1;
  for (size_t column = 0; column < width; ++column) {
    const float* from = p.b.values + (first + Least(column, columns - 1)) * column_step;
    for (size_t k = 0; k < p.k; ++k) panel[k * width + column] = from[k * k_step];
  }
}

// Up to kPanelRows rows of A. Missing rows repeat the last one, and their results are dropped.
struct RowPanel {
  const float* rows[kPanelRows];
  size_t first;
  size_t count;
};

template <typename T>
[[gnu::always_inline]] inline void Finish(const Product& p, size_t row, size_t column, T value) {
  const size_t at = row * p.c_stride + column;
  if (p.bias != nullptr) value += Load<T>(p.bias + column);
  if (p.relu) value = value < 0 ? T{} : value;  // In this form a NaN stays a NaN.
  if (p.gate != nullptr) value = Load<T>(p.gate + at) > 0 ? value : T{};
  Store(p.c + at, value);
}

// kStride is the distance from one k to the next in a row of A.
template <typename Step, size_t kVectors, size_t kStride>
[[gnu::noinline]] void MultiplyTile(const Product& product, const RowPanel& a, const float* b,
                                    size_t first_column, size_t columns) {
  const Product p = product;  // A copy cannot be changed by the stores to C.
  Vector sums[kPanelRows][kVectors] = {};
#pragma GCC unroll 4
  for (size_t k = 0; k < p.k; ++k, b += kVectors * kLanes) {
#pragma GCC unroll 6
    for (size_t row = 0; row < kPanelRows; ++row) {
      const float* left = &a.rows[row][k * kStride];
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) {
        sums[row][v] = Step::Add(left, Load<Vector>(b + v * kLanes), sums[row][v]);
      }
    }
  }
  if (a.count == kPanelRows && columns == kVectors * kLanes) {
#pragma GCC unroll 6
    for (size_t row = 0; row < kPanelRows; ++row) {
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v)
        Finish(p, a.first + row, first_column + v * kLanes, sums[row][v]);
    }
    return;
  }
  float tile[kPanelRows][kVectors * kLanes];
#pragma GCC unroll 6
  for (size_t row = 0; row < kPanelRows; ++row) {
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) Store(&tile[row][v * kLanes], sums[row][v]);
  }
  for (size_t row = 0; row < a.count; ++row) {
    ForEachLane(columns, [&]<typename T>(size_t i, T) {
      Finish(p, a.first + row, first_column + i, Load<T>(&tile[row][i]));
    });
  }
}

// Picks the narrowest tile that holds `columns`.
template <typename Step, size_t kStride, size_t kVectors = kPanelVectors>
void MultiplyPanels(const Product& p, const RowPanel& a, const float* b, size_t first_column,
                    size_t columns) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * kLanes) {
      return MultiplyPanels<Step, kStride, kVectors - 1>(p, a, b, first_column, columns);
    }
  }
  MultiplyTile<Step, kVectors, kStride>(p, a, b, first_column, columns);
}

// A transposed A has its rows interleaved, and far apart in memory, so they are copied together.
inline void PackRows(const Product& p, RowPanel& a, float* packed) {
  const float* from = p.a.values + a.first;
  for (size_t k = 0; k < p.k; ++k, from += p.a.stride) {
    if (a.count == kPanelRows) {
      __builtin_memcpy(packed + k * kPanelRows, from, kPanelRows * sizeof(float));
    } else {
      for (size_t row = 0; row < a.count; ++row) packed[k * kPanelRows + row] = from[row];
    }
  }
  for (size_t row = 0; row < kPanelRows; ++row) a.rows[row] = packed + Least(row, a.count - 1);
}

template <typename Step>
void MultiplyDense(const Product& p, float* scratch) {
  float* const packed_a = scratch;
  float* const packed_b = AlignedToLine(packed_a + p.k * kPanelRows);
  const size_t panels_that_fit = kPackedBlockFloats / (kPanelColumns * (p.k > 0 ? p.k : 1));
  const size_t block_columns = (panels_that_fit > 0 ? panels_that_fit : 1) * kPanelColumns;

  for (size_t block = 0; block < p.n; block += block_columns) {
    const size_t end = Least(p.n, block + block_columns);
    for (size_t column = block; column < end; column += kPanelColumns) {
      PackPanel(p, column, Least(kPanelColumns, end - column), packed_b + (column - block) * p.k);
    }
    for (size_t first = 0; first < p.m; first += kPanelRows) {
      RowPanel a{.first = first, .count = Least(kPanelRows, p.m - first)};
      if (p.a.transposed) {
        PackRows(p, a, packed_a);
      } else {
        for (size_t row = 0; row < kPanelRows; ++row) {
          a.rows[row] = p.a.values + (first + Least(row, a.count - 1)) * p.a.stride;
        }
      }
      const auto multiply =
          p.a.transposed ? MultiplyPanels<Step, kPanelRows> : MultiplyPanels<Step, 1>;
      for (size_t column = block; column < end; column += kPanelColumns) {
        multiply(p, a, packed_b + (column - block) * p.k, column,
                 Least(kPanelColumns, end - column));
      }
    }
  }
}

}  // namespace shoal::SHOAL_ISA
