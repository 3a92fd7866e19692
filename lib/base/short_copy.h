#pragma once

#include <cstddef>
#include <cstring>

namespace shoal {

// Copies a row or a record. For so few values, calling memcpy would cost more than the copy.
template <typename T>
[[gnu::always_inline]] inline void CopyShort(const T* from, size_t count, T* to) {
  constexpr size_t kAtOnce = 16 / sizeof(T);
  if (count < kAtOnce) {
    for (size_t i = 0; i < kAtOnce - 1; ++i) {
      if (i < count) to[i] = from[i];
    }
    return;
  }
  const size_t last = count - kAtOnce;
  for (size_t i = 0; i < last; i += kAtOnce) {
    asm("");  // Otherwise the compiler would turn the loop back into that call.
    std::memcpy(to + i, from + i, kAtOnce * sizeof(T));
  }
  std::memcpy(to + last, from + last, kAtOnce * sizeof(T));
}

}  // namespace shoal
