#include "lib/data/values/value_reader.h"

#include <gmock/gmock.h>

#include "absl/time/time.h"
#include "lib/base/random.h"
#include "lib/data/values/printed_lists.h"
#include "lib/data/values/value_arena.h"

namespace shoal {
namespace {

std::string IdOf(const Value& value, ValueRules rules = ValueRules::kLatest) {
  return std::string(ValueReader(rules).Id(value));
}

std::string IdOf(std::string_view text, ValueRules rules = ValueRules::kLatest) {
  return IdOf(ValueArena().Text(text), rules);
}

// The first of each is the id, and stored models depend on it.
TEST(ValueReaderTest, ManySpellingsAreOneId) {
  const std::vector<std::vector<const char*>> spellings = {
      {"2024-03-01", "2024-03-01 00:00", "2024-03-01T00:00:00.000Z", "2024-02-29T19:00:00-05:00",
       "2024-03-01 05:30:00+0530", "2024-03-01 00:00:00 UTC", "2024-03-01 01:00:00+01"},
      {"1969-12-31T23:59:59.25", "1969-12-31 23:59:59.250000000"},
      {"09:30:00", "09:30:00.000"},
      {"1.5", "1.50", "1.500000000000000000", "1.5E0", "1.5e+00"},
      {"0", "0.00", "0E-18", "-0.0", "-0"},
      {"-0.00001", "-1e-05", "-1.0E-5"},
      {"0.0000001", "1E-7"},
      {"120000000000000000000000", "1.2e+23", "1.2E23"},
      {"0a1b2c3d-0000-4000-8000-00000000abcd", "0A1B2C3D-0000-4000-8000-00000000ABCD"},
      {"caf\u00e9", "cafe\u0301"}};
  for (const auto& alike : spellings) {
    for (const char* text : alike) EXPECT_EQ(IdOf(text), alike[0]) << text;
  }
}

TEST(ValueReaderTest, IdsThatOnlyLookAlikeStayAsTheyAre) {
  for (const char* id :
       {"007", "10.0.0.1", "1.10.0", "v1.10", "1e5", "12e34", "NA", "100", "12 34", "-", ".0",
        "0,123", "12:30", "2023-02-29 00:00", "2024-03-01 24:00", "ABCD"})
    EXPECT_EQ(IdOf(id), id);
}

TEST(ValueReaderTest, TheFirstRulesKeepTheirIds) {
  for (const char* id : {"1.10", "2024-03-01 00:00:00", "0E-18", "1e-05", "09:30:00.000",
                         "0A1B2C3D-0000-4000-8000-00000000ABCD"})
    EXPECT_EQ(IdOf(id, ValueRules::kFirst), id);
}

TEST(ValueReaderTest, TypedValuesHaveTheIdsOfTheirText) {
  EXPECT_EQ(IdOf(Value::Float(0.1F)), "0.1");
  EXPECT_EQ(IdOf(Value::Double(1e-7)), "0.0000001");
  EXPECT_EQ(IdOf(Value::Double(1e5)), "100000");
  EXPECT_EQ(IdOf(Value::Double(NAN)), "");
  EXPECT_EQ(ValueReader(ValueRules::kLatest, pb::Dialect::COMMA).Id(Value::Numeral("1.250")),
            "1.25");
}

TEST(ValueReaderTest, AWordHasTheIdOfTheSameText) {
  constexpr std::string_view kLetters = "0012-:-eETZ[]ruFals";
  Random random(1);
  ValueArena arena;
  for (int i = 0; i < 50'000; ++i, arena.Clear()) {
    std::string text = std::array{"", "", "2024-03-01T", "0000000A-0000-4000-8000-00000000"}[i % 4];
    for (uint64_t size = random.Below(7); size > 0; --size)
      text += kLetters[random.Below(kLetters.size())];
    ASSERT_EQ(IdOf(arena.Text(text)), IdOf(Value::Text(text))) << text;
  }
}

TEST(ValueReaderTest, TimesAgreeWithAbseils) {
  Random random(1);
  const ValueReader values;
  for (int i = 0; i < 5000; ++i) {
    const auto micros = static_cast<int64_t>(random.Below(uint64_t{1} << 57)) - (int64_t{1} << 55);
    const auto zone = absl::FixedTimeZone(900 * (static_cast<int>(random.Below(96)) - 48));
    const std::string text =
        absl::FormatTime("%E4Y-%m-%d %H:%M:%E*S%Ez", absl::FromUnixMicros(micros), zone);
    ASSERT_EQ(values.Time(Value::Text(text)), micros) << text;
    ASSERT_EQ(IdOf(text), absl::FormatTime("%E4Y-%m-%dT%H:%M:%E*S", absl::FromUnixMicros(micros),
                                           absl::UTCTimeZone()));
    ASSERT_EQ(IdOf(Value::Time(micros)), IdOf(text));
  }
}

TEST(ValueReaderTest, ATimeIsANumberOfSeconds) {
  double number = 0;
  ASSERT_TRUE(ValueReader().Number(Value::Text("2024-03-01T09:30:00.5Z"), number));
  EXPECT_EQ(number, 1'709'285'400.5);
}

TEST(PrintedListsTest, WhatToolsPrintIsReadBack) {
  const auto read = [](std::string_view text) -> std::string {
    ValueArena arena;
    const std::optional<Value> list = ParsePrintedList(text, arena);
    if (!list) return "no list";
    std::string ids;
    for (const Value& item : list->items()) ids += "<" + IdOf(item) + ">";
    return ids;
  };
  for (const char* text : {"[1, 2]", "[1,2]", "[ 1\n 2]", "[1. 2.]", "['1' '2']", R"(["1", "2"])",
                           "[np.int64(1), Decimal('2.00')]", "{1: 2}", "[(1, 2)]"})
    EXPECT_EQ(read(text), "<1><2>") << text;
  EXPECT_EQ(read("[New York, Oslo, null]"), "<New York><Oslo><>");
  EXPECT_EQ(read(R"(['it\'s, ]', "\u00e9\ud834\udd1e"])"), "<it's, ]><é𝄞>");
  for (const char* text : {"[a] and [b]", "[a", "['a]", "[1,,2]", "[[1, 2, 3]]", "{a}", "a]"})
    EXPECT_EQ(read(text), "no list") << text;
}

}  // namespace
}  // namespace shoal
