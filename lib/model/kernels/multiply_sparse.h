#pragma once

#include "lib/model/kernels/multiply.h"

// The matrix product where one operand is mostly zeros, as all but the first of an MLP's soon are.
// It leaves out the terms that add nothing and keeps the order of the rest, so its results are
// those of the dense product.
namespace shoal::SHOAL_ISA {

// A term costs two or three times what it does in a dense tile, and has to be found first.
inline constexpr size_t kMostNonZeroOneIn = 4;

inline constexpr size_t kSparseVectors = 8;
static_assert(kSparseVectors * kLanes <= kWidestSparsePanel);

// The values of a matrix that are not zero, line by line. It lives in the product's scratch.
struct SparseLines {
  struct [[gnu::may_alias]] Term {
    uint32_t position;  // In its line.
    float value;
  };
  struct [[gnu::may_alias]] Start {
    uint32_t term;
  };

  SparseLines(size_t lines, size_t room, float*& scratch)
      : count(lines),
        starts(reinterpret_cast<Start*>(scratch)),
        terms(reinterpret_cast<Term*>(scratch + lines + 2)) {
    scratch += lines + 2 + 2 * room;
  }

  size_t count;
  Start* starts;
  Term* terms;
};

// False once there are more than `most`. There must be room for a line more.
inline bool FindNonZero(const Product::Operand& matrix, size_t length, size_t most,
                        const SparseLines& rows) {
  uint32_t found = rows.starts[0].term = 0;
  for (size_t row = 0; row < rows.count && found <= most; ++row) {
    for (size_t begin = 0; begin < length; begin += 64) {
      const float* values = matrix.values + row * matrix.stride + begin;
      const size_t size = Least(64, length - begin);
      uint64_t bits = 0;
      size_t i = 0;
      for (; i + kLanes <= size; i += kLanes) bits |= NonZeroLanes(Load<Vector>(values + i)) << i;
      for (; i < size; ++i) bits |= uint64_t{values[i] != 0} << i;
      for (; bits != 0; bits &= bits - 1) {
        const size_t at = __builtin_ctzll(bits);
        rows.terms[found++] = {static_cast<uint32_t>(begin + at), values[at]};
      }
    }
    rows.starts[row + 1].term = found;
  }
  return found <= most;
}

// A counting sort.
inline void SortByColumn(const SparseLines& rows, const SparseLines& columns) {
  for (size_t i = 0; i < columns.count + 2; ++i) columns.starts[i].term = 0;
  for (uint32_t t = 0; t < rows.starts[rows.count].term; ++t)
    ++columns.starts[rows.terms[t].position + 2].term;
  for (size_t i = 2; i < columns.count + 2; ++i)
    columns.starts[i].term += columns.starts[i - 1].term;
  for (uint32_t row = 0, t = 0; row < rows.count; ++row) {
    for (; t < rows.starts[row + 1].term; ++t)
      columns.terms[columns.starts[rows.terms[t].position + 1].term++] = {row, rows.terms[t].value};
  }
}

// For each line, sums the rows of `dense` that its terms weigh, kCount times T wide, and calls
// finish(line, offset, sum) for each T.
template <typename T, size_t kCount, typename Finisher>
void WeighRows(SparseLines lines, const float* dense, size_t stride, Finisher finish) {
  constexpr size_t kWidth = sizeof(T) / sizeof(float);  // NOLINT(bugprone-sizeof-expression)
  for (size_t line = 0; line < lines.count; ++line) {
    T sums[kCount] = {};
    const SparseLines::Term* const end = lines.terms + lines.starts[line + 1].term;
    for (const auto* term = lines.terms + lines.starts[line].term; term != end; ++term) {
      const float* row = dense + term->position * stride;
#pragma GCC unroll 8
      for (size_t i = 0; i < kCount; ++i)
        sums[i] = MultiplyAdd(term->value, Load<T>(row + i * kWidth), sums[i]);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kCount; ++i) finish(line, i * kWidth, sums[i]);
  }
}

// Cuts [first, end) into the widest panels that fit, and calls visit<T, kCount>(first, width).
template <typename T = Vector, size_t kCount = kSparseVectors, typename Visit>
void ForEachPanel(size_t first, size_t end, Visit visit) {
  constexpr size_t kWidth =
      kCount * sizeof(T) / sizeof(float);  // NOLINT(bugprone-sizeof-expression)
  for (; first + kWidth <= end; first += kWidth)
    visit.template operator()<T, kCount>(first, kWidth);
  if constexpr (kCount > 1) {
    ForEachPanel<T, kCount / 2>(first, end, visit);
  } else if constexpr (kWidth > 1) {
    ForEachPanel<float, kLanes / 2>(first, end, visit);
  }
}

inline bool MultiplySparseA(const Product& product, float* scratch) {
  const Product p = product;
  const size_t most = p.m * p.k / kMostNonZeroOneIn;
  const SparseLines rows(p.m, most + p.k, scratch);
  if (!FindNonZero(p.a, p.k, most, rows)) return false;
  float* const panel = AlignedToLine(scratch);
  ForEachPanel(0, p.n, [&]<typename T, size_t kCount>(size_t first, size_t width) {
    if (p.b.transposed)
      Transpose(p.b.values + first * p.b.stride, p.b.stride, width, p.k, panel, width);
    WeighRows<T, kCount>(
        rows, p.b.transposed ? panel : p.b.values + first, p.b.transposed ? width : p.b.stride,
        [p, first](size_t row, size_t i, T sum) { Finish(p, row, first + i, sum); });
  });
  return true;
}

// Makes C's transpose, a panel at a time: B's transpose times A as it is stored.
inline bool MultiplySparseB(const Product& p, float* scratch) {
  const size_t most = p.k * p.n / kMostNonZeroOneIn;
  const SparseLines rows(p.k, most + p.n, scratch);
  if (!FindNonZero(p.b, p.n, most, rows)) return false;
  const SparseLines columns(p.n, most, scratch);
  SortByColumn(rows, columns);
  float* const panel = AlignedToLine(scratch);
  ForEachPanel(0, p.m, [&]<typename T, size_t kCount>(size_t first, size_t width) {
    WeighRows<T, kCount>(
        columns, p.a.values + first, p.a.stride,
        [=](size_t column, size_t i, T sum) { Store(panel + column * width + i, sum); });
    Transpose(panel, width, p.n, width, p.c + first * p.c_stride, p.c_stride);
  });
  return true;
}

// For one row of A, packing B would cost more than the product. The sums keep their order.
inline void MultiplyOneRow(const Product& p) {
  ForEachPanel(0, p.n, [&]<typename T, size_t kCount>(size_t first, size_t width) {
    const size_t step = width / kCount;
    T sums[kCount] = {};
    for (size_t k = 0; k < p.k; ++k) {
      const float* row = p.b.values + k * p.b.stride + first;
#pragma GCC unroll 8
      for (size_t i = 0; i < kCount; ++i)
        sums[i] = MultiplyAdd(p.a.values[k], Load<T>(row + i * step), sums[i]);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kCount; ++i) Finish(p, 0, first + i * step, sums[i]);
  });
}

// False, with C unchanged, if the dense product would be faster.
inline bool MultiplySparse(const Product& p, float* scratch) {
  const bool can_be_counted = (p.m + p.n) * p.k < UINT32_MAX;
  if (p.sparse == Product::Sparse::kNeither || !can_be_counted) return false;
  return p.sparse == Product::Sparse::kA ? MultiplySparseA(p, scratch)
                                         : MultiplySparseB(p, scratch);
}

}  // namespace shoal::SHOAL_ISA
