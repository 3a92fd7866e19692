#include "lib/data/formats/avro.h"

#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/data/values/value_reader.h"
#include "tests/support/jobs.h"

namespace shoal {
namespace {

constexpr const char* kNotAvro = "bad";

std::string AvroLong(int64_t number) {
  std::string bytes;
  uint64_t bits = static_cast<uint64_t>(number) << 1 ^ static_cast<uint64_t>(number >> 63);
  for (; bits >= 0x80; bits >>= 7) bytes += static_cast<char>(bits | 0x80);
  return bytes + static_cast<char>(bits);
}

std::string AvroBytes(const std::string& bytes) { return AvroLong(std::ssize(bytes)) + bytes; }

// The schema of a record R whose only field is v.
std::string AvroRecordOf(const std::string& type) {
  return R"({"type": "record", "name": "R", "fields": [{"name": "v", "type": )" + type + "}]}";
}

// Reads one column of records whose only field has some type.
class AvroColumn {
 public:
  explicit AvroColumn(const std::string& type, const std::string& column = "v")
      : schema_(ValueOf(AvroSchema::Parse(AvroRecordOf(type)))),
        columns_({.path = "topic", .features = features_, .also = {column}}, dialect_) {}

  std::string Read(const std::string& bytes) {
    // A copy of just this size lets a sanitizer see a read beyond it.
    const std::vector<char> exact(bytes.begin(), bytes.end());
    BatchBuilder builder;
    schema_.Read({exact.data(), exact.size()}, 0, columns_, builder);
    return builder.is_spoilt() ? kNotAvro : Show(builder[dialect_.columns_size() - 1]);
  }

 private:
  static std::string Show(const Value& value) {
    if (value.is_single()) return TextOf(value);
    std::vector<std::string> items;
    for (const Value& item : value.items()) items.push_back(TextOf(item));
    return (value.type() == Value::Type::kMap ? "map " : "list ") + absl::StrJoin(items, " ");
  }

  const Features features_{TestJob().spec()};
  const AvroSchema schema_;
  pb::Dialect dialect_;
  NamedColumns columns_;
};

TEST(AvroTest, LongsKeepTheirWholeRange) {
  AvroColumn column(R"("long")");
  for (const int64_t number : {INT64_MIN, int64_t{-65}, int64_t{0}, int64_t{64}, INT64_MAX})
    EXPECT_EQ(column.Read(AvroLong(number)), absl::StrCat(number));
  EXPECT_EQ(column.Read(std::string(10, '\x80') + '\1'), kNotAvro);
  EXPECT_EQ(column.Read(AvroLong(1) + AvroLong(2)), kNotAvro);
}

TEST(AvroTest, DecimalsMayHaveAnyWidth) {
  AvroColumn column(R"({"type": "bytes", "logicalType": "decimal", "scale": 2})");
  EXPECT_EQ(column.Read(AvroBytes("\x05")), "0.05");
  EXPECT_EQ(column.Read(AvroBytes("\xfe\xfb")), "-2.61");
  EXPECT_EQ(column.Read(AvroBytes(std::string(20, '\xff') + '\xe7')), "-0.25");
  EXPECT_EQ(column.Read(AvroBytes(std::string(20, '\0') + '\x19')), "0.25");
}

TEST(AvroTest, ATimeBeyondReachIsMissing) {
  AvroColumn millis(R"({"type": "long", "logicalType": "timestamp-millis"})");
  EXPECT_EQ(millis.Read(AvroLong(86'400'000)), TextOf(Value::Time(86'400'000'000)));
  EXPECT_EQ(millis.Read(AvroLong(INT64_MAX)), "");
}

TEST(AvroTest, AListMayComeInBlocksThatGiveTheirSize) {
  AvroColumn column(R"({"type": "array", "items": "int"})");
  const std::string sized = AvroLong(-2) + AvroBytes(AvroLong(7) + AvroLong(8));
  EXPECT_EQ(column.Read(sized + AvroLong(1) + AvroLong(9) + AvroLong(0)), "list 7 8 9");
}

TEST(AvroTest, AMapIsReadWholeOrByItsKeysOrFromPairs) {
  const std::string map = R"({"type": "map", "values": "int"})";
  const std::string pairs = R"({"type": "array", "items": {"type": "record", "name": "Pair",
      "namespace": null,
      "fields": [{"name": "key", "type": "string"}, {"name": "value", "type": "int"}]}})";
  const std::string bytes =
      AvroLong(2) + AvroBytes("a") + AvroLong(1) + AvroBytes("b") + AvroLong(2) + AvroLong(0);
  EXPECT_EQ(AvroColumn(map).Read(bytes), "map a 1 b 2");
  EXPECT_EQ(AvroColumn(map, "v.b").Read(bytes), "2");
  EXPECT_EQ(AvroColumn(pairs).Read(bytes), "map a 1 b 2");
}

TEST(AvroTest, WhatClaimsToBeEndlessIsBad) {
  const std::string most = AvroLong(INT64_MAX);
  EXPECT_EQ(AvroColumn(R"("string")").Read(most + "a"), kNotAvro);
  EXPECT_EQ(AvroColumn(R"("string")").Read(AvroLong(-1)), kNotAvro);
  EXPECT_EQ(AvroColumn(R"({"type": "map", "values": "null"})", "v.a").Read(most), kNotAvro);
  EXPECT_EQ(AvroColumn(R"({"type": "array", "items": "null"})").Read(most), kNotAvro);
  EXPECT_EQ(AvroColumn(R"("R")").Read(""), kNotAvro);
  EXPECT_EQ(AvroColumn(R"(["null", "R"])", "w").Read(std::string(100'000, '\2') + '\0'), kNotAvro);
}

TEST(AvroTest, OnlyAWholeSchemaOfARecordIsTaken) {
  for (const char* text : {"", "{", "7", R"("long")", R"({"type": "record", "name": "R"})"})
    EXPECT_FALSE(AvroSchema::Parse(text).ok()) << text;
  for (const char* type : {R"("other.Schema")", R"("array")", R"([["null"]])", "null",
                           R"({"type": "map"})", R"({"type": "fixed", "name": "F", "size": "4"})"})
    EXPECT_FALSE(AvroSchema::Parse(AvroRecordOf(type)).ok()) << type;
}

TEST(AvroTest, DamagedBytesSpoilOnlyTheirOwnRecord) {
  const std::string type = R"({"type": "record", "name": "Click", "fields": [
      {"name": "price", "type": ["null", {"type": "bytes", "logicalType": "decimal"}]},
      {"name": "device", "type": {"type": "enum", "name": "Device", "symbols": ["a", "b"]}},
      {"name": "hash", "type": {"type": "fixed", "name": "Hash", "size": 2}},
      {"name": "likes", "type": {"type": "map", "values": {"type": "array", "items": "float"}}},
      {"name": "day", "type": {"type": "int", "logicalType": "date"}},
      {"name": "earlier", "type": ["null", "Click"]},
      {"name": "city", "type": "string"}]})";
  const std::string whole =
      absl::StrCat(AvroLong(1), AvroBytes("\x12\x34"), AvroLong(1), "hh", AvroLong(1),
                   AvroBytes("k"), AvroLong(1), "ffff", AvroLong(0), AvroLong(0), AvroLong(19'000),
                   AvroLong(0), AvroBytes("Oslo"));
  AvroColumn city(type, "v.city");
  AvroColumn likes(type, "v.likes.k");
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_EQ(city.Read(whole.substr(0, size)), kNotAvro) << size;
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string damaged = whole;
    for (int change = 0; change <= round % 3; ++change) {
      damaged.replace(random() % damaged.size(), random() % 2, random() % 3,
                      static_cast<char>(random()));
    }
    city.Read(damaged);
    likes.Read(damaged);
    ASSERT_EQ(city.Read(whole), "Oslo") << round;
  }
}

}  // namespace
}  // namespace shoal
