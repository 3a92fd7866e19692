// Each short cut gives what the long way does.
#include "absl/strings/str_split.h"
#include "lib/core/random.h"
#include "lib/data/formats/line_splitter.h"
#include "lib/data/values.h"
#include "lib/io/byte_stream.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

std::string TextOf(std::string_view letters, size_t size, Random& random) {
  std::string text(size, ' ');
  for (char& c : text) c = letters[random.Below(letters.size())];
  return text;
}

TEST(FastPathsTest, LinesAreSplitAlikeOnEveryCpu) {
  Random random(1);
  for (int round = 0; round < 3000; ++round) {
    const std::array letters = {",", "a,", "abcdefghijkl-,", "abc. \xc3,",
                                "abcdefghijklmnopqrstuvwxyz"};
    const std::string line = TextOf(letters[round % 5], random.Below(300), random);
    const std::string text = line + "\n\r\""[round % 3] + std::string(ReadBuffer::kPadding, ',');
    const std::vector<std::string> expected = absl::StrSplit(line, ',');
    for (const auto split : {Split, SplitOnAnyCpu}) {
      std::vector<std::string_view> fields;
      const SplitLine found = split(text.data(), ',', fields);
      ASSERT_THAT(std::span(fields).first(found.fields), testing::ElementsAreArray(expected));
      ASSERT_EQ(found.stop, &text[line.size()]);
      ASSERT_EQ(found.plain, line.find_first_of(". \xc3") == std::string::npos);
    }
  }
}

TEST(FastPathsTest, DigitsAreParsedAlikeWhateverFollowsThem) {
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
