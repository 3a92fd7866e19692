#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __SSE2__
#include <immintrin.h>
#endif

// The widest vector of the instruction set that this is compiled for. Each set has a namespace of
// its own, so the linker cannot mix them up.
namespace shoal::SHOAL_ISA {

#if defined(__AVX512F__)
inline constexpr size_t kLanes = 16;
inline constexpr size_t kRegisters = 32;
#elif defined(__AVX2__)
inline constexpr size_t kLanes = 8;
inline constexpr size_t kRegisters = 16;
#else
inline constexpr size_t kLanes = 4;
inline constexpr size_t kRegisters = 16;
#endif

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));
using Integers = uint32_t __attribute__((vector_size(sizeof(Vector))));

inline size_t Least(size_t a, size_t b) { return a < b ? a : b; }

inline float* AlignedToLine(float* memory) {
  constexpr size_t kLine = 64;
  return memory + (-reinterpret_cast<uintptr_t>(memory) % kLine) / sizeof(float);
}

// T is Vector, or the number itself.
template <typename T, typename Number>
T Load(const Number* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <typename T, typename Number>
void Store(Number* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

inline Vector Broadcast(float value) { return value - Vector{}; }

inline Vector MultiplyAdd(Vector a, Vector b, Vector c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__FMA__)
  return _mm256_fmadd_ps(a, b, c);
#else
  return a * b + c;
#endif
}

inline Vector MultiplyAdd(float a, Vector b, Vector c) { return MultiplyAdd(Broadcast(a), b, c); }

inline float MultiplyAdd(float a, float b, float c) {
#ifdef __FMA__
  return __builtin_fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

// One bit for each lane. A NaN is not zero.
inline uint64_t NonZeroLanes(Vector value) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(value, Vector{}, _CMP_NEQ_UQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps(_mm256_cmp_ps(value, Vector{}, _CMP_NEQ_UQ));
#elif defined(__SSE2__)
  return _mm_movemask_ps(_mm_cmpneq_ps(value, Vector{}));
#else
  uint64_t bits = 0;
  for (size_t i = 0; i < kLanes; ++i) bits |= uint64_t{value[i] != 0} << i;
  return bits;
#endif
}

// to[column][row] = from[row][column].
inline void Transpose(const float* from, size_t from_stride, size_t rows, size_t columns, float* to,
                      size_t to_stride) {
  using Four = float __attribute__((vector_size(4 * sizeof(float))));
  for (size_t column = 0; column + 4 <= columns; column += 4) {
    for (size_t row = 0; row + 4 <= rows; row += 4) {
      Four x[4];
      for (size_t i = 0; i < 4; ++i) x[i] = Load<Four>(from + (row + i) * from_stride + column);
      for (int round = 0; round < 2; ++round) {
        const Four was[4] = {x[0], x[1], x[2], x[3]};
        for (size_t i = 0; i < 2; ++i) {
          x[2 * i] = __builtin_shufflevector(was[i], was[i + 2], 0, 4, 1, 5);
          x[2 * i + 1] = __builtin_shufflevector(was[i], was[i + 2], 2, 6, 3, 7);
        }
      }
      for (size_t i = 0; i < 4; ++i) Store(to + (column + i) * to_stride + row, x[i]);
    }
  }
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = row < rows / 4 * 4 ? columns / 4 * 4 : 0; column < columns; ++column)
      to[column * to_stride + row] = from[row * from_stride + column];
  }
}

// Exactly rounded. The approximate instructions differ between Intel and AMD.
inline float SquareRoot(float value) { return __builtin_sqrtf(value); }
inline double SquareRoot(double value) { return __builtin_sqrt(value); }
inline Vector SquareRoot(Vector value) {
  for (size_t i = 0; i < kLanes; ++i) value[i] = __builtin_sqrtf(value[i]);
  return value;
}

// Calls body(i, Vector{}) for each whole vector of [0, count), then body(i, float{}) for the rest.
template <typename Body>
[[gnu::always_inline]] inline void ForEachLane(size_t count, Body body) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, Vector{});
  for (; i < count; ++i) {
    asm("");  // Fewer than kLanes are left, so keep the compiler from vectorizing this too.
    body(i, float{});
  }
}

// Denormal numbers are slow, so within this scope they are zero.
class FlushDenormals {
#ifdef __SSE2__
 public:
  FlushDenormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON); }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  const unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace shoal::SHOAL_ISA
