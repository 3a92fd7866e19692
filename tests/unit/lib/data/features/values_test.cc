#include "lib/data/values/value_reader.h"

#include "lib/base/random.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

std::string TextOf(std::string_view letters, size_t size, Random& random) {
  std::string text(size, ' ');
  for (char& c : text) c = letters[random.Below(letters.size())];
  return text;
}

TEST(ValuesTest, DigitsAreParsedAlikeWhateverFollowsThem) {
  Random random(2);
  for (int round = 0; round < 20'000; ++round) {
    const std::string text = TextOf(round % 2 == 0 ? "0123456789" : "0189/:-ez\x7f", 20, random);
    const std::string_view field(text.data(), random.Below(11));
    double fast = -1;
    const bool is_digits =
        field.size() <= 8 && field.find_first_not_of("0123456789") == std::string_view::npos;
    ASSERT_EQ(ParsePlainDigits(field, fast), is_digits) << field;
    if (!is_digits) continue;
    ASSERT_THAT(fast, testing::NanSensitiveDoubleEq(field.empty() ? kMissing
                                                                  : std::stod(std::string(field))));
  }
}

}  // namespace
}  // namespace shoal
