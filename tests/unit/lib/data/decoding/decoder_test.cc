#include "lib/data/decoding/decoder.h"

#include <cmath>

#include "absl/strings/str_replace.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"
#include "lib/data/features/transformer.h"
#include "lib/data/sources/batch_stream.h"
#include "lib/data/values/value_reader.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"

namespace shoal {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

using Record = std::tuple<float, float, Key>;

// With the mean 10 and the deviation 2.
absl::StatusOr<Records> Read(const std::string& text, std::vector<std::string> changes,
                             Labels labels = Labels::kNeeded, const std::string& path = "data") {
  const pb::JobSpec spec = TestJob(std::move(changes)).spec();
  pb::Statistics statistics;
  statistics.mutable_means()->Resize(4, 10);
  statistics.mutable_deviations()->Resize(4, 2);
  statistics.set_fields(3);
  MemoryFiles files;
  files.Put(path, text);
  const auto file = ValueOf(files.Open(path));
  const Features features(spec);
  SHOAL_ASSIGN_OR_RETURN(BatchStream stream, BatchStream::Open(*file, {path, features, labels}));
  Transformer transformer(features, statistics);
  for (Records records = transformer.NewRecords();;) {
    SHOAL_ASSIGN_OR_RETURN(const bool more, stream.Next());
    if (!more) return records;
    const RawBatch& batch = stream.batch();
    if (!batch.flaws.empty()) return absl::InvalidArgumentError(batch.flaws.begin()->second);
    for (size_t i = 0; i < batch.size(); ++i) {
      if (batch.is_good(i)) transformer.Add(batch[i], records);
    }
  }
}

absl::StatusOr<std::vector<Record>> Decode(const std::string& text,
                                           std::vector<std::string> changes = {},
                                           Labels labels = Labels::kNeeded) {
  SHOAL_ASSIGN_OR_RETURN(const Records records, Read(text, std::move(changes), labels));
  const Batch batch = records.batch();
  std::vector<Record> all(batch.size());
  for (size_t i = 0; i < all.size(); ++i)
    all[i] = {batch.labels[i], batch.numerics[i], batch.ids.keys[i]};
  return all;
}

using WeightedKeys = std::vector<std::vector<std::pair<Key, float>>>;

// Feature by feature, for all records.
WeightedKeys ListsOf(const std::string& text, const std::string& change) {
  const Records records =
      ValueOf(Read(text, {change, "model={type: torch, torch: {entrypoint: 'm:f'}}"}));
  const KeyLists ids = records.batch().ids;
  WeightedKeys lists(ids.ends.empty() ? ids.keys.size() : ids.ends.size());
  for (size_t list = 0, key = 0; list < lists.size(); ++list) {
    for (; key < (ids.ends.empty() ? list + 1 : ids.ends[list]); ++key)
      lists[list].emplace_back(ids.keys[key], ids.ends.empty() ? 1 : ids.weights[key]);
  }
  return lists;
}

float NumberFrom(const std::string& text, const std::string& transform) {
  return std::get<1>(
      ValueOf(Decode("label,x,id\n0," + text + ",a", {"data.features[0].transform=" + transform}))
          .at(0));
}

absl::StatusOr<float> LabelFrom(const std::string& text, const std::string& positive = "[]") {
  SHOAL_ASSIGN_OR_RETURN(const auto records,
                         Decode("label,x,id\n" + text + ",1,a",
                                {"model.task=binary", "data.label.positive=" + positive}));
  return std::get<0>(records.at(0));
}

TEST(DecoderTest, OneRecordInManyDresses) {
  const Record expected{3, 2, KeyOf("id", "a")};
  for (const char* text :
       {"label,x,id\n3,14,a\n", "id\tunused\tx\tlabel\r\na\t\t14.0\t3",
        "\xef\xbb\xbfLabel; X ;\"ID\"\n3;+14;\"a\"\n\n", "Report, March\nlabel|x|id\n3|1.4e1|a\n",
        "label;x;id\n3,0;14,00;\u00a0a\n",
        R"({"X": 14.0, "id": ["a"], "label": "3", "other": NaN})"}) {
    EXPECT_THAT(ValueOf(Decode(text)), ElementsAre(expected)) << text;
  }
  for (const char* text : {"3, 14, a\n", "|1x3 A title\n3,14,a\n", "label,x,id\n3,14,a\n",
                           "3\t14\ta", "My title,,,\nBy me,,,\n3,14,a,\n"}) {
    EXPECT_THAT(ValueOf(Decode(text, {"data.columns=[label, x, id]"})), ElementsAre(expected))
        << text;
  }
}

TEST(DecoderTest, PredictionNeedsNoLabel) {
  const Record expected{0, 2, KeyOf("id", "a")};
  EXPECT_THAT(ValueOf(Decode("x,id\n14,a", {}, Labels::kIgnored)), ElementsAre(expected));
  for (const char* text : {"14,a", "oops,14,a", "id,x\na,14"}) {
    EXPECT_THAT(ValueOf(Decode(text, {"data.columns=[label, x, id]"}, Labels::kIgnored)),
                ElementsAre(expected))
        << text;
  }
}

TEST(DecoderTest, Transforms) {
  EXPECT_EQ(NumberFrom("-2.5", "none"), -2.5);
  for (const int value : {0, 3, 4095, 4096, 1'000'000}) {
    EXPECT_THAT(NumberFrom(std::to_string(value), "log1p"), FloatEq(std::log1p(value)));
    EXPECT_THAT(NumberFrom(std::to_string(-value), "log1p"), FloatEq(-std::log1p(value)));
  }
  for (const char* missing : {"", "?", "NA", "null", "\\N"})
    EXPECT_EQ(NumberFrom(missing, "standardize"), 0);
  for (const std::string bad : {"inf", "1e39", "12x", "+-1", "0x10"}) {
    EXPECT_THAT(Decode("label,x,id\n0," + bad + ",a"),
                FailsWith("data, line 2, column \"x\": \"" + bad));
  }
}

TEST(DecoderTest, BinaryLabels) {
  for (const char* one : {"1", "+1", "1.0", "true", "Yes"})
    EXPECT_EQ(ValueOf(LabelFrom(one)), 1) << one;
  for (const char* zero : {"0", "-1", "FALSE", "no"})
    EXPECT_EQ(ValueOf(LabelFrom(zero)), 0) << zero;
  for (const char* bad : {"2", "1.5", "-0.5", "y"})
    EXPECT_THAT(LabelFrom(bad), FailsWith("is not a label"));
  EXPECT_EQ(ValueOf(LabelFrom("0.25")), 0.25);
  EXPECT_EQ(ValueOf(LabelFrom(">50K", "['>50K']")), 1);
  EXPECT_EQ(ValueOf(LabelFrom("1", "['>50K']")), 0);
  EXPECT_THAT(LabelFrom("", "['>50K']"), FailsWith("empty label"));
}

TEST(DecoderTest, FilesThatCannotBeRead) {
  EXPECT_THAT(Decode("3,14,a\n"), FailsWith("name its columns in spec.data.columns"));
  EXPECT_THAT(Decode("3,14\n4,15\n", {"data.columns=[label, x, id]"}),
              FailsWith("has 2 fields, but spec.data.columns names 3"));
  EXPECT_THAT(Decode("label,x,x,id\n"), FailsWith("2 columns \"x\""));
  EXPECT_THAT(Decode("\x1f\x8b\x08"), FailsWith("gzip is damaged near byte 3: it is cut short"));
  EXPECT_THAT(Decode("\xff\xfel"), FailsWith("data, line 1: is not valid UTF-16LE"));
  EXPECT_THAT(Decode("PK\x03\x04"), FailsWith("Excel"));
  EXPECT_THAT(Decode("1 3:1\n"), FailsWith("is libsvm or libffm"));
  EXPECT_THAT(Decode("[\n{}]", {"data.format=jsonl"}), FailsWith("an object on each line"));
  EXPECT_THAT(Decode("{\"label\":" + std::string(100, '[') + std::string(100, ']') + "}"),
              FailsWith("nested more than 64"));
  EXPECT_THAT(Decode(R"({"label": 1, "id": [{"a": 1}], "x": 2})"),
              FailsWith(R"(column "id": is a list of lists or of objects)"));
  EXPECT_THAT(Decode(R"({"label": 1, "x": [1, 2]})"),
              FailsWith(R"(line 1, column "x": is a list of 2 values)"));
}

TEST(DecoderTest, ANumberThatCouldBeReadTwoWaysNeedsEvidence) {
  const auto first = [](const std::string& rows,
                        const char* change = "data.shuffle=true") -> absl::StatusOr<float> {
    SHOAL_ASSIGN_OR_RETURN(const auto records, Decode("label;x;id\n" + rows,
                                                      {"data.features[0].transform=none", change}));
    return std::get<1>(records.at(0));
  };
  EXPECT_EQ(ValueOf(first("0;1,250;a\n0;0,5;a")), 1.25);
  EXPECT_EQ(ValueOf(first("0;1,250;a\n0;0.5;a")), 1250);
  EXPECT_EQ(ValueOf(first("0;1.250;a\n0;1.000.000;a")), 1250);
  EXPECT_EQ(ValueOf(first("0;1,250;a", "data.decimalMark=comma")), 1.25);
  EXPECT_THAT(first("0;1,250;a\n0;7;a"), FailsWith("set spec.data.decimalMark"));
  EXPECT_THAT(first("0;0,5;a\n0;1,5;a\n0;2.5;a"),
              FailsWith("line 4, column \"x\": \"2.5\" has a decimal point"));
}

TEST(DecoderTest, NumbersReadBackInEveryStyle) {
  Random random(1);
  for (int i = 0; i < 20'000; ++i) {
    const bool comma = random.Below(2) == 0;
    const char* between =
        std::array{"", " ", "'", "\u00a0", "\u202f", comma ? "." : ","}[random.Below(6)];
    const auto whole = static_cast<int64_t>(random.Below(uint64_t{10} << random.Below(36))) *
                       (i % 2 == 0 ? 1 : -1);
    const std::string fraction = random.Below(2) == 0 ? "" : absl::StrCat(".", random.Below(1000));
    const std::string text = absl::StrReplaceAll(WithCommas(whole) + fraction,
                                                 {{",", between}, {".", comma ? "," : "."}});
    const DecimalMark mark = comma ? pb::Dialect::COMMA : pb::Dialect::POINT;
    const std::string plain = std::to_string(whole) + fraction;
    double number = 0;
    ASSERT_TRUE(ParseNumber(text, mark, number)) << text;
    ASSERT_EQ(number, Settled(std::stod(plain))) << text;
    if (std::ranges::count(text, '.') >= 3) continue;  // As an id it may be an address.
    std::string scratch;
    ASSERT_EQ(CanonicalId(text, mark, ValueRules::kFirst, scratch),
              fraction == ".0" ? std::to_string(whole) : plain)
        << text;
  }
}

TEST(DecoderTest, WhatToolsSpellDifferentlyIsOneId) {
  for (const auto& [written, id] : {std::pair{"TRUE", "true"},
                                    {"False", "false"},
                                    {"1e+05", "100000"},
                                    {"Zoe\u0308", "Zo\u00eb"},
                                    {"1.12.123.123", "1.12.123.123"},
                                    {"1.200", "1200"}}) {
    EXPECT_THAT(ValueOf(Decode(absl::StrCat("label;x;id\n0;14,0;", written, "\n0;14;", written))),
                testing::Each(Record{0, 2, KeyOf("id", id)}))
        << written;
  }
  EXPECT_EQ(ValueOf(LabelFrom("SÍ", "[sí]")), 1);
  EXPECT_EQ(ValueOf(LabelFrom("ДА", "[да]")), 1);
  EXPECT_THAT(LabelFrom("\" \"", "[sí]"), FailsWith("empty label"));
  EXPECT_EQ(Settled(1'700'000'000.5), 1'700'000'000.5);
}

TEST(DecoderTest, WhatOnlyLooksLikeTrouble) {
  const auto id = [](const std::string& text, std::vector<std::string> changes = {}) {
    return std::get<2>(ValueOf(Decode(text, std::move(changes))).at(0));
  };
  EXPECT_EQ(id("label\tx\tid\n0\t1\t\"Weird Al\" Y\n"), KeyOf("id", "\"Weird Al\" Y"));
  EXPECT_EQ(id("0,5;3,25;a\n", {"data.columns=[label, x, id]", "data.format=csv"}),
            KeyOf("id", "a"));
  EXPECT_EQ(id(R"({"label": 0, "id": "NaN\ud834\udd1e", "a": -Infinity, "b": "\"\ud83d"})"),
            KeyOf("id", "NaN𝄞"));
  EXPECT_EQ(id(R"({"label": 0, "id": 123456789012345678901234})"),
            KeyOf("id", "123456789012345678901234"));
  EXPECT_THAT(Decode(R"({"label": 0, "id": {"$numberLong": "5"}})"),
              FailsWith(R"(column "id": is an object)"));
}

TEST(DecoderTest, ListsArePooledByCountAndWeighed) {
  const Key a = KeyOf("id", "a");
  const Key b = KeyOf("id", "b");
  const auto feature = [](const std::string& settings) {
    return "data.features=[{type: categorical, columns: [id], separator: '|', " + settings + "}]";
  };
  const std::string text = "label,id,w\n0,b,1\n0,a| b|a|a,2|4|6|8\n0,,\n";
  EXPECT_EQ(ListsOf(text, feature("")),
            (WeightedKeys{{{b, 1}}, {{a, 0.25}, {b, 0.25}, {a, 0.25}, {a, 0.25}}, {}}));
  EXPECT_EQ(ListsOf(text, feature("combiner: sqrtn, weightColumn: w")),
            (WeightedKeys{{{b, 1}}, {{a, 1}, {b, 2}, {a, 3}, {a, 4}}, {}}));
  EXPECT_EQ(ListsOf(R"({"label": 0, "id": ["a", "b"], "w": [3, 5]})",
                    feature("combiner: sum, weightColumn: w")),
            (WeightedKeys{{{a, 3}, {b, 5}}}));
  EXPECT_THAT(Read("label,id,w\n0,a|b,1", {feature("weightColumn: w")}),
              FailsWith("has 1 weight for the 2 ids"));
  std::string huge = "label,id\n0,";
  for (size_t i = 0; i <= kLongestList; ++i) huge += "a|";
  EXPECT_THAT(Read(huge, {feature("")}), FailsWith("more than 100,000 ids"));
}

TEST(DecoderTest, ASequenceKeepsItsEndInOrderAndMayBeEmpty) {
  const auto ids = [](std::string_view letters) {
    WeightedKeys::value_type keys;
    for (const char& letter : letters) keys.emplace_back(KeyOf("id", {&letter, 1}), 1);
    return keys;
  };
  const std::string feature = "data.features=[{type: sequence, columns: [id], maxLength: 3";
  EXPECT_EQ(ListsOf("label,id\n0,a|b|c|b\n0,\n0,b|a\n", feature + ", separator: '|'}]"),
            (WeightedKeys{ids("bcb"), {}, ids("ba")}));
  EXPECT_EQ(ListsOf(R"({"label": 0, "id": "a"}
                       {"label": 0, "id": null}
                       {"label": 0, "id": ["d", "c", "b", "a"]})",
                    feature + "}]"),
            (WeightedKeys{ids("a"), {}, ids("cba")}));
}

TEST(DecoderTest, TablesCrossesAndBuckets) {
  const auto one = [](Key key) { return WeightedKeys::value_type{{key, 1}}; };
  const std::string text = "label,x,a,b\n0,0.7,42,42.0\n0,,4,242\n";
  EXPECT_EQ(ListsOf(text, "data.features=[{type: categorical, columns: [a, b], table: t}]"),
            (WeightedKeys{one(KeyOf("t", "42")), one(KeyOf("t", "42")), one(KeyOf("t", "4")),
                          one(KeyOf("t", "242"))}));
  EXPECT_EQ(ListsOf(text, "data.features=[{type: cross, columns: [a, b]}]"),
            (WeightedKeys{one(HashBytes("42", KeyOf("a x b", "42"))),
                          one(HashBytes("242", KeyOf("a x b", "4")))}));
  EXPECT_EQ(ListsOf(text,
                    "data.features=[{type: numeric, columns: [x], transform: bucketize, "
                    "boundaries: [0, 0.7, 2]}]"),
            (WeightedKeys{one(KeyOf("x bucket", "2")), {}}));
}

TEST(DecoderTest, LibsvmAndLibffm) {
  const std::string sparse = "data={train: [data]}";
  EXPECT_EQ(ListsOf("# note\n+1 qid:4 07:0.5 9:0 3:2 # more\r\n", sparse),
            (WeightedKeys{{{KeyOf("0", "7"), 0.5}, {KeyOf("0", "3"), 2}}, {}, {}}));
  EXPECT_EQ(ListsOf("1 2:7:0.5 0:7:1 5:1:1", sparse),
            (WeightedKeys{{{KeyOf("0", "7"), 1}}, {}, {{KeyOf("2", "7"), 0.5}}}));
  EXPECT_THAT(Read("1 2:1\n0 1:2:1\n", {sparse}),
              FailsWith("line 2: \"1:2:1\" is not like libsvm's"));
  EXPECT_THAT(Read("1 2:x\n", {sparse}), FailsWith("is not a finite number"));
}

TEST(DecoderTest, LibsvmLabelsMayHaveWeights) {
  const auto weights = [](const std::string& text, Labels labels) {
    const Records records = ValueOf(Read(text, {"data={train: [data]}"}, labels));
    EXPECT_EQ(records.batch().ids.keys.size(), 2);
    return std::vector(records.batch().weights.begin(), records.batch().weights.end());
  };
  for (const char* text : {"1:2.5 7:1\n0 8:1\n", "1:2.5 7:1\n-1:1 8:1\n", "1:2.5 7:1\n0:1 8:1\n"}) {
    EXPECT_THAT(weights(text, Labels::kNeeded), ElementsAre(2.5, 1)) << text;
    EXPECT_THAT(weights(text, Labels::kIgnored), ElementsAre(1, 1)) << text;
  }
  EXPECT_THAT(weights("1:2.5\n3:1\n", Labels::kIgnored), ElementsAre(1, 1));
}

TEST(DecoderTest, AMissingMarkIsNoLabel) {
  for (const std::string mark : {"NA", "?", "null", "None", "\\N", "nan"}) {
    const std::string text = "label,x,id\n" + mark + ",1,a\n1,1,a\n";
    for (const char* task :
         {"model.task=binary", "model.task=multiclass", "model.task=regression"}) {
      EXPECT_THAT(Decode(text, {task}), FailsWith("line 2, column \"label\": " + Quoted(mark)));
      EXPECT_EQ(ValueOf(Decode(text, {task, "data.label.skipMissing=true"})).size(), 1);
    }
    EXPECT_THAT(LabelFrom(mark, "[click]"), FailsWith("marks a missing label"));
  }
  EXPECT_EQ(ValueOf(LabelFrom("none", "[click]")), 0);
  EXPECT_EQ(ValueOf(LabelFrom("NA", "[NA]")), 1);
}

TEST(DecoderTest, ALabelThatIsNearlyThePositiveOneIsRefused) {
  EXPECT_THAT(LabelFrom(">50K.", "['>50K']"), FailsWith(R"(">50K." differs from)"));
  EXPECT_THAT(LabelFrom("High", "['high.']"), FailsWith("only by punctuation"));
  EXPECT_EQ(ValueOf(LabelFrom(">50K.", "['>50K', '>50K.']")), 1);
  for (const auto& [label, positive] :
       {std::pair{"<=50K", "['>50K']"}, {"A-", "[A+]"}, {"-1", "['1']"}})
    EXPECT_EQ(ValueOf(LabelFrom(label, positive)), 0) << label;
}

std::vector<float> NumbersOf(const std::string& text, const std::string& feature) {
  const Records records = ValueOf(Read(text, {"data.features=[" + feature + "]"}));
  return {records.batch().numerics.begin(), records.batch().numerics.end()};
}

TEST(DecoderTest, AFeatureMayDeclareMissingMarks) {
  EXPECT_THAT(NumbersOf("label,x\n0,-\n0,-999.0\n0,inf\n0,14\n",
                        "{type: numeric, columns: [x], missing: ['-', '-999', inf]}"),
              ElementsAre(0, 0, 0, 2));
  EXPECT_EQ(ListsOf("label,id\n0,unknown\n0,\n",
                    "data.features=[{type: categorical, columns: [id], missing: [unknown]}]"),
            WeightedKeys(2, {{KeyOf("id", ""), 1}}));
}

TEST(DecoderTest, AVectorInManyDresses) {
  const std::string feature = "{type: vector, columns: [v], size: 3, transform: none}";
  for (const std::string cell :
       {"[0.5, 0, 2]", R"("[0.5 0.  2. ]")", R"({"type": 1, "values": [0.5, 0, 2]})",
        R"({"type": 0, "size": 3, "indices": [0, 2], "values": [0.5, 2]})"}) {
    EXPECT_THAT(NumbersOf(R"({"label": 0, "v": )" + cell + "}", feature), ElementsAre(0.5, 0, 2))
        << cell;
  }
  EXPECT_THAT(NumbersOf("label,v\n0,\n0,[]\n", feature), ElementsAre(0, 0, 0, 0, 0, 0));
  EXPECT_THAT(Read("label,v\n0,[1 2]\n", {"data.features=[" + feature + "]"}),
              FailsWith(R"(column "v": "1 2" has 2 values, but the vector's size is 3)"));
}

TEST(DecoderTest, AMapInManyDresses) {
  const std::string feature =
      "data.features=[{type: map, columns: [m], combiner: sum, separator: '|'}]";
  WeightedKeys expected{{{KeyOf("m", "a"), 0.5}, {KeyOf("m", "7"), 2}}};
  std::ranges::sort(expected[0]);
  for (const std::string cell :
       {R"({"a": 0.5, "7": 2, "b": null})", R"([[7, 2], ["a", 0.5]])", R"("a:0.5|7:2")",
        R"([{"key": "a", "value": 0.5}, {"key": 7, "value": 2}])", R"("{'a': 0.5, 7: 2.0}")",
        R"~("[('a', 0.5), (7, 2)]")~"}) {
    EXPECT_EQ(ListsOf(R"({"label": 0, "m": )" + cell + "}", feature), expected) << cell;
  }
  EXPECT_EQ(ListsOf("label,m\n0,\n0,{}\n0,[]\n", feature), WeightedKeys(3));
  EXPECT_THAT(Read("label,m\n0,a:x\n", {feature}), FailsWith(R"("x" is not a finite number)"));
}

TEST(DecoderTest, ATimeGivesItsParts) {
  const std::string feature =
      "data.features=[{type: time, columns: [t], parts: [hour, weekday, day, month]}]";
  const auto one = [](const char* table, const char* id) {
    return WeightedKeys::value_type{{KeyOf(table, id), 1}};
  };
  for (const std::string time :
       {"2024-03-01 09:30:00", "2024-03-01T11:30+02:00", "1709285400", "1709285400000"}) {
    EXPECT_EQ(ListsOf("label,t\n0," + time, feature),
              (WeightedKeys{one("t hour", "9"), one("t weekday", "5"), one("t day", "1"),
                            one("t month", "3")}))
        << time;
  }
  EXPECT_THAT(
      NumbersOf("label,t,now\n0,2024-02-28,2024-03-01 12:00\n0,20240228,20240229\n0,,20240229\n",
                "{type: time, columns: [t], parts: [age], asOf: now, transform: none}"),
      ElementsAre(2.5, 1, 0));
  EXPECT_THAT(Read("label,t\n0,03/01/2024", {feature}), FailsWith("\"03/01/2024\" is not a time"));
  EXPECT_THAT(Read("label,t\n0,45365.75", {feature}), FailsWith("\"45365.75\" is not a time"));
}

TEST(DecoderTest, APrintedListIsAListOfIds) {
  const std::string text = "label,id\n0,a\n0,\"[1, 'b']\"\n0,[]\n0,[7]\n";
  EXPECT_EQ(ListsOf(text, "data.features=[{type: categorical, columns: [id]}]"),
            (WeightedKeys{{{KeyOf("id", "a"), 1}},
                          {{KeyOf("id", "1"), 0.5}, {KeyOf("id", "b"), 0.5}},
                          {},
                          {{KeyOf("id", "7"), 1}}}));
  EXPECT_EQ(std::get<2>(ValueOf(Decode("label,x,id\n0,1,[7]\n", {"data.valueRules=1"})).at(0)),
            KeyOf("id", "[7]"));
}

TEST(DecoderTest, RarerSeparatorsAndRowNamesAreFound) {
  const Record expected{3, 2, KeyOf("id", "a")};
  for (const char* text :
       {"label::x::id\n3::14::a\n", "label\001x\001id\n3\00114\001a\n", "label x id\n3 14 a\n",
        " label    x  id\n     3 14.0   a\n", "\"label\" \"x\" \"id\"\n\"1\" 3 14 \"a\"\n",
        "label\tx\tid\nrow\t3\t14\ta\n", "\"label\",\"x\",\"id\"\n\"1\",3,14,\"a\"\n"}) {
    EXPECT_THAT(ValueOf(Decode(text)), ElementsAre(expected)) << text;
  }
  EXPECT_THAT(ValueOf(Decode("3::14::a\n", {"data.columns=[label, x, id]"})),
              ElementsAre(expected));
  EXPECT_THAT(Decode("label,x,id\n3,14,5,a\n"), FailsWith("one field too many"));
  EXPECT_THAT(Decode("label,x,id" + std::string(kMostColumns + 100, ',')),
              FailsWith("more than 100,000 fields"));
}

TEST(DecoderTest, AFolderGivesAColumnThatTheFileLacks) {
  const auto id = [](const std::string& text, std::vector<std::string> changes = {}) {
    return ValueOf(Read(text, std::move(changes), Labels::kNeeded, "ID=a%2Fb/data"))
        .batch()
        .ids.keys[0];
  };
  EXPECT_EQ(id("label,x\n0,1\n"), KeyOf("id", "a/b"));
  EXPECT_EQ(id("0,1\n", {"data.columns=[label, id, x]"}), KeyOf("id", "a/b"));
  EXPECT_EQ(id(R"({"label": 0})"), KeyOf("id", "a/b"));
  EXPECT_EQ(id("label,x,id\n0,1,own\n"), KeyOf("id", "own"));
  EXPECT_EQ(id(R"({"label": 0, "id": "own"})"), KeyOf("id", "own"));
}

TEST(DecoderTest, JsonKeysThatDifferInCaseAreOtherColumns) {
  EXPECT_THAT(ValueOf(Decode(R"({"label": 0, "ID": "b", "id": "a", "Id": "c"}
                                {"label": 0, "ID": "b"})")),
              ElementsAre(Record{0, 0, KeyOf("id", "a")}, Record{0, 0, KeyOf("id", "")}));
  EXPECT_THAT(Decode(R"({"label": 0, "id": 1, "id": 2})"), FailsWith("has \"id\" twice"));
}

TEST(DecoderTest, TheDecimalMarkIsThatOfTextInAnyFormat) {
  EXPECT_THAT(ValueOf(Decode(R"({"label": 1.5, "x": "14,5"})", {"data.decimalMark=comma"})),
              ElementsAre(Record{1.5, 2.25, KeyOf("id", "")}));
}

// Stored models depend on this value, which is from the reference implementation of XXH3.
TEST(DecoderTest, TheKeyHashIsFixed) { EXPECT_EQ(KeyOf("city", "Oslo"), 8647766617524932057U); }

}  // namespace
}  // namespace shoal
