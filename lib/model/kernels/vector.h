#pragma once

#include <cstddef>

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
