#pragma once

#include "lib/model/kernels/halves.h"
#include "lib/model/kernels/multiply.h"

// The matrix product in bfloat16. Each two neighbours along k are rounded into the room of one
// float, and the dense product then runs over half as many steps, each of which takes both.
namespace shoal::SHOAL_ISA {

// What AVX-512's instruction does, for the CPUs that lack it.
struct EmulatedPairStep {
  static Vector Add(const float* a, Vector b, Vector sum) {
    constexpr uint32_t kHigh = 0xffff0000;
    const auto left = Load<uint32_t>(a);
    const auto right = __builtin_bit_cast(Integers, b);
    sum = MultiplyAdd(FloatOf(left & kHigh), __builtin_bit_cast(Vector, right & kHigh), sum);
    return MultiplyAdd(FloatOf(left << 16), __builtin_bit_cast(Vector, right << 16), sum);
  }
};

#ifdef __AVX512F__
// As assembly, since the compiler must not use the extension anywhere else.
struct PairStep {
  static Vector Add(const float* a, Vector b, Vector sum) {
    const Integers left = Integers{} + Load<uint32_t>(a);
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(left), "v"(b));
    return sum;
  }
};
#endif

inline uint32_t PairOf(float first, float second) {
  return Narrowed<Bfloat16>(first) << 16 | Narrowed<Bfloat16>(second);
}

// `lines` is the operand's other extent, and `along_rows` says that k runs along its stored rows.
inline Product::Operand PairUp(const Product::Operand& matrix, bool along_rows, size_t lines,
                               size_t k, float* __restrict out) {
  const size_t pairs = (k + 1) / 2;
  for (size_t row = 0; row < (along_rows ? lines : pairs); ++row) {
    if (along_rows) {
      const float* from = matrix.values + row * matrix.stride;
      for (size_t i = 0; i < k / 2; ++i)
        Store(out + row * pairs + i, PairOf(from[2 * i], from[2 * i + 1]));
      if (k % 2 == 1) Store(out + row * pairs + k / 2, PairOf(from[k - 1], 0));
    } else {
      const float* from = matrix.values + 2 * row * matrix.stride;
      const bool has_next = 2 * row + 1 < k;
      for (size_t i = 0; i < lines; ++i)
        Store(out + row * lines + i, PairOf(from[i], has_next ? from[matrix.stride + i] : 0));
    }
  }
  return {out, along_rows ? pairs : lines, matrix.transposed};
}

inline void MultiplyBfloat16(const Product& p, float* scratch) {
  Product paired = p;
  paired.k = (p.k + 1) / 2;
  paired.a = PairUp(p.a, !p.a.transposed, p.m, p.k, scratch);
  paired.b = PairUp(p.b, p.b.transposed, p.n, p.k, scratch + p.m * paired.k);
  scratch += (p.m + p.n) * paired.k;
#ifdef __AVX512F__
  if (__builtin_cpu_supports("avx512bf16")) return MultiplyDense<PairStep>(paired, scratch);
#endif
  MultiplyDense<EmulatedPairStep>(paired, scratch);
}

}  // namespace shoal::SHOAL_ISA
