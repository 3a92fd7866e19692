#pragma once

#include <cstddef>
#include <cstdint>

// The hot loops, built once for each instruction set.
//
// Only plain data crosses this header, and the kernels use no inline function from outside: the
// linker keeps one copy of such a function, which might then be the one built for AVX-512.
//
// A result depends on the values and the instruction set alone, never on addresses, cache sizes or
// the other rows of a batch. Only `multiply` fuses operations; the rest agree on every set.
namespace shoal {

// C = A B, where A is m x k, B is k x n, and C is row-major.
struct Product {
  struct Operand {
    const float* values;
    size_t stride;
    bool transposed = false;
  };

  size_t m, n, k;
  Operand a, b;
  float* c;
  size_t c_stride;
  // Each of these is optional, and they apply in this order.
  const float* bias = nullptr;  // Added to every row.
  bool relu = false;
  const float* gate = nullptr;  // Shaped like C, which becomes 0 wherever this is not positive.

  // The operand that a ReLU may have left mostly zeros, which are then passed over. It must not be
  // transposed. If it is B, then A must be, and there is no bias, ReLU or gate.
  enum class Sparse { kNeither, kA, kB };
  Sparse sparse = Sparse::kNeither;
  // The operands may be rounded to bfloat16, unless their zeros are passed over. So here a row's
  // result does depend on the others. The sums are still floats.
  bool bfloat16 = false;
};

// The 16-bit numbers.
enum class Half { kFloat16, kBfloat16 };

// A batch's look-ups. A row is `dim` embedding values and then `outputs` first-order weights.
struct Lookups {
  size_t records, features, dim;
  size_t outputs = 1;         // Scores for each record, and 0 if there is no such term.
  const uint32_t* positions;  // By record and feature: an index into `rows`.
  const float* rows;
  // If not null, by record: the sum of its embeddings. The pairwise term is then computed too,
  // which needs there to be one output.
  float* sums;
  // If not null, by record: its embeddings side by side, or the gradient of that.
  float* concatenated;
  size_t concatenated_stride;
};

// One step of an optimizer, with all that is the same for every weight worked out.
struct Update {
  enum class Rule { kSgd, kMomentum, kNesterov, kAdagrad, kRmsProp, kAdam, kFtrl };

  Rule rule = Rule::kSgd;
  double rate = 0;
  double momentum = 0;  // Or Adam's beta1.
  double decay = 0;     // RMSProp's rho, or Adam's beta2.
  double epsilon = 0;
  double power = 0;  // FTRL's, without its sign.
  double l1 = 0;
  double l2 = 0;
  // FTRL derives its weights from its rate, so it is damped by taking only this much of a gradient.
  double share = 1;
};

// Consecutive weights in each of some rows, with their slots and their gradients.
template <typename Number>
struct RowSlice {
  Number* const* rows;
  size_t count;
  size_t begin, size;
  size_t slots;             // Where in a row their first slot's values begin.
  const Number* gradients;  // Laid out like the weights of the rows, end to end.
  size_t gradient_stride;
  size_t slot_stride = size;  // From the first slot to the second.
};

struct Kernels {
  // `scratch` has room for ProductScratch(product) floats.
  void (*multiply)(const Product& product, float* scratch);

  void (*sum_columns)(const float* matrix, size_t rows, size_t columns, float* sums);

  // Adds each row to the row of `sums` that `positions` names.
  void (*add_rows)(const float* matrix, size_t rows, size_t columns, const uint32_t* positions,
                   float* sums);

  // to += scale * from.
  void (*add_scaled)(const float* from, float scale, size_t count, float* to);

  // Undoes a ReLU: a gradient becomes 0 wherever its value is not positive.
  void (*gate)(const float* values, size_t count, float* gradients);

  float (*dot)(const float* a, const float* b, size_t count);

  size_t (*count_at_least)(const float* values, size_t count, float least);

  // In place. A value that is far below the highest becomes exactly 0.
  void (*softmax)(float* values, size_t count);

  // Sets each record's score to its first-order and pairwise terms.
  void (*gather)(const Lookups& lookups, float* scores);

  // The reverse: adds to the gradient of each row, record by record.
  void (*scatter)(const Lookups& lookups, const float* score_gradients, float* row_gradients);

  void (*optimize)(const Update& update, const RowSlice<float>& slice);
  void (*optimize_doubles)(const Update& update, const RowSlice<double>& slice);

  // values[i] = center + radius * (a draw from [-1, 1) that depends on seed and first + i).
  void (*draw_uniform)(uint64_t seed, uint32_t first, size_t count, float center, float radius,
                       float* values);

  bool (*all_finite)(const float* values, size_t count);

  // Rounds to the nearest. With a seed it rounds up or down at random instead, so that on average a
  // step counts in full, however small it is. A NaN, or what is beyond the range, becomes infinite.
  void (*narrow)(Half half, const float* values, size_t count, uint32_t seed, void* halves);
  void (*widen)(Half half, const void* halves, size_t count, float* values);
};

// B is packed a block of columns at a time, and A a few rows at a time.
inline constexpr size_t kWidestPanel = 64;
inline constexpr size_t kPanelRows = 6;
inline constexpr size_t kPackedBlockFloats = 64 << 10;
inline constexpr size_t kWidestSparsePanel = 128;

static constexpr size_t ProductScratch(const Product& p) {
  // A block of B and a panel more, the rows of A, room to align them, and both operands in pairs.
  const size_t dense = kPackedBlockFloats + (kWidestPanel + 2 * kPanelRows) * p.k +
                       2 * kWidestPanel + (p.bfloat16 ? (p.m + p.n) * (p.k + 1) / 2 : 0);
  if (p.sparse == Product::Sparse::kNeither) return dense;
  const size_t lines = p.sparse == Product::Sparse::kA ? p.m : p.n;
  // The terms by row and by column, where each line begins, and a panel.
  const size_t sparse = 2 * lines * p.k + (kWidestSparsePanel + 4) * (lines + p.k + 2);
  return dense > sparse ? dense : sparse;
}

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

}  // namespace shoal
