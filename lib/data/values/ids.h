#pragma once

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

// Whether a Value::Word() is its own id at a glance, and no list. It does not branch, since the
// first letters of ids come at random.
inline bool IsSurelyCanonical(std::string_view word) {
  constexpr size_t kShortestTime = 16;
  const char* const c = word.data();
  const auto bit = [](bool truth) { return static_cast<unsigned>(truth); };
  const unsigned may_be_truth = bit(word.size() - 4 <= 1) & (bit(c[0] == 'T') | bit(c[0] == 'F'));
  const unsigned may_have_exponent = bit(c[2] == '-') & bit((c[1] | ' ') == 'e');
  const unsigned may_be_minus_zero_or_exponent = bit(c[0] == '-');
  if ((may_be_truth | may_have_exponent | may_be_minus_zero_or_exponent | bit(c[0] == '[')) != 0)
    return false;
  return word.size() < kShortestTime || (c[4] != '-' && c[8] != '-');  // A time, or a UUID.
}

}  // namespace shoal
