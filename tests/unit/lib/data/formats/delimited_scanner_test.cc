#include "lib/data/formats/delimited_scanner.h"

#include "absl/strings/str_replace.h"
#include "lib/base/random.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using Rows = std::vector<std::vector<std::string>>;

absl::StatusOr<Rows> Scan(const std::string& text, const std::string& separator = ",",
                          std::vector<int64_t>* lines = nullptr) {
  DelimitedScanner scanner(ReadBuffer(StreamOf(text)), "f", separator, 1);
  for (Rows rows;;) {
    SHOAL_ASSIGN_OR_RETURN(const bool more, scanner.Next());
    if (!more) return rows;
    rows.emplace_back();
    for (const Value& field : scanner.fields()) rows.back().emplace_back(field.text());
    if (lines != nullptr) lines->push_back(scanner.position().line);
  }
}

TEST(DelimitedScannerTest, TrimsSpacesAndSkipsBlankLines) {
  std::vector<int64_t> lines;
  EXPECT_EQ(ValueOf(Scan("\n a ,b c\r\n  \r,,\n,\td", ",", &lines)),
            (Rows{{"a", "b c"}, {"", "d"}}));
  EXPECT_THAT(lines, testing::ElementsAre(2, 5));
}

TEST(DelimitedScannerTest, KeepsEmptyFieldsBetweenTabs) {
  EXPECT_EQ(ValueOf(Scan("\t a\t\t\n\"b\"\t\t \t\n", "\t")),
            (Rows{{"", "a", "", ""}, {"b", "", "", ""}}));
}

TEST(DelimitedScannerTest, QuotesHoldSeparatorsAndLineBreaks) {
  std::vector<int64_t> lines;
  EXPECT_EQ(ValueOf(Scan("\"a,\r\n\"\"b\"\" \" , 5\" nail\nc,\"\"", ",", &lines)),
            (Rows{{"a,\n\"b\" ", "5\" nail"}, {"c", ""}}));
  EXPECT_THAT(lines, testing::ElementsAre(1, 3));
}

TEST(DelimitedScannerTest, ASeparatorMayBeSeveralCharacters) {
  EXPECT_EQ(ValueOf(Scan("1::Alien: Resurrection::::\"a::b\"\n2::\"Great\" Cats (1998)", "::")),
            (Rows{{"1", "Alien: Resurrection", "", "a::b"}, {"2", "\"Great\" Cats (1998)"}}));
}

TEST(DelimitedScannerTest, AnySpacesPartAlignedColumns) {
  EXPECT_EQ(ValueOf(Scan("  1   2.5\t\"a b\"  \n10 3 c \n", std::string(kAnySpaces))),
            (Rows{{"1", "2.5", "a b"}, {"10", "3", "c"}}));
  EXPECT_EQ(ValueOf(Scan("1  \"a b\" c\n", " ")), (Rows{{"1", "", "a b", "c"}}));
}

TEST(DelimitedScannerTest, BadQuotingNamesItsPlace) {
  EXPECT_THAT(Scan("a\nb,\"c\nd\n"), FailsWith("f, line 2, column 2: a quote is never closed"));
  EXPECT_THAT(Scan("\"a\"b"), FailsWith("f, line 1, column 1: text follows the closing quote"));
  EXPECT_THAT(Scan("\"" + std::string(2 * kLongestRecord, 'x')), FailsWith("longer than 16 MiB"));
  EXPECT_THAT(Scan(std::string(2 * kMostColumns, ',')), FailsWith("more than 100,000 fields"));
}

// The files are several buffers long, so every kind of token gets cut by a buffer's end.
TEST(DelimitedScannerTest, ReadsBackRandomRecords) {
  constexpr std::string_view kLetters = "ab ,\"\n";
  for (uint64_t seed = 0; seed < 24; ++seed) {
    Random random(seed);
    const std::string line_end = std::array{"\n", "\r\n", "\r"}[seed % 3];
    Rows rows;
    std::vector<int64_t> lines;
    std::string text;
    for (int64_t line = 1; text.size() < 600'000; ++line) {
      lines.push_back(line);
      text += rows.emplace_back(1, "r").front();
      for (uint64_t fields = random.Below(40); fields > 0; --fields) {
        const bool quoted = random.Below(16) < seed / 3;
        std::string& field = rows.back().emplace_back(random.Below(5), ' ');
        for (char& letter : field) letter = kLetters[random.Below(quoted ? kLetters.size() : 2)];
        line += std::ranges::count(field, '\n');
        text += quoted
                    ? ",\"" + absl::StrReplaceAll(field, {{"\"", "\"\""}, {"\n", line_end}}) + '"'
                    : "," + field;
      }
      text += line_end;
    }
    std::vector<int64_t> found_lines;
    ASSERT_TRUE(ValueOf(Scan(text, ",", &found_lines)) == rows) << seed;
    ASSERT_TRUE(found_lines == lines) << seed;
  }
}

}  // namespace
}  // namespace shoal
