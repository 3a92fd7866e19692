#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "lib/data/values/numbers.h"

// The one spelling of an id that is given as text. Keys are hashes of it, so it is part of the
// stored format.
namespace shoal {

// As spec.data.valueRules. A model keeps the rules that it was trained with.
enum class ValueRules { kFirst = 1, kSecond = 2, kLatest = kSecond };

// Composed, with no spaces round it, 1260 for 1,260.0 and true for TRUE. The second rules also give
// a time, a fraction and a UUID one spelling each. The result may lie in `scratch`.
std::string_view CanonicalId(std::string_view text, DecimalMark mark, ValueRules rules,
                             std::string& scratch);

// Whether a Value::Word() is its own id at a glance, and no list. The first letters of ids come at
// random, so it branches only on a doubt, which few of them raise.
inline bool IsSurelyCanonical(std::string_view word) {
  constexpr size_t kShortestTime = 16;
  // By first letter, a bit for each size modulo 8 at which that raises one.
  static constexpr auto kDoubtfulSizes = [] {
    std::array<uint8_t, 256> sizes{};
    sizes['T'] = sizes['F'] = 1 << 4 | 1 << 5;  // TRUE and FALSE.
    sizes['-'] = sizes['['] = UINT8_MAX;        // Minus zero or an exponent, and a list.
    return sizes;
  }();
  const char* const c = word.data();
  if ((kDoubtfulSizes[static_cast<uint8_t>(c[0])] >> word.size() % 8 & 1) != 0) return false;
  if (c[2] == '-' && (c[1] | ' ') == 'e') return false;
  return word.size() < kShortestTime || (c[4] != '-' && c[8] != '-');  // A time, or a UUID.
}

}  // namespace shoal
