#include "serve/web/mapped_weights.h"

#include <gtest/gtest.h>

#include "lib/base/hash.h"

namespace shoal {
namespace {

TEST(FindSortedKeyTest, ItFindsEveryKeyAndNoOtherHoweverTheyAreSpread) {
  std::vector<int64_t> hashes;
  std::vector<int64_t> counted;
  std::vector<int64_t> too_close_for_doubles = {INT64_MIN};
  for (int64_t i = 0; i < 2000; i += 2) {
    hashes.push_back(static_cast<int64_t>(HashBytes(std::to_string(i)) & ~uint64_t{1}));
    counted.push_back(i);
    too_close_for_doubles.push_back(INT64_MAX - 1 - i);
  }
  for (std::vector<int64_t> keys : {hashes, counted, too_close_for_doubles}) {
    std::ranges::sort(keys);
    for (size_t i = 0; i < keys.size(); ++i) {
      ASSERT_EQ(FindSortedKey(keys, keys[i]), i);
      ASSERT_EQ(FindSortedKey(keys, keys[i] + 1), std::nullopt);
    }
  }
  EXPECT_EQ(FindSortedKey({}, 0), std::nullopt);
}

}  // namespace
}  // namespace shoal
