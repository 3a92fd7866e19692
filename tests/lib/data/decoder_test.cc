#include "lib/data/decoder.h"

#include <cmath>

#include "lib/data/record_stream.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"

namespace shoal {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

using Record = std::tuple<float, float, Key>;

// With the mean 10 and the deviation 2.
absl::StatusOr<std::vector<Record>> Decode(const std::string& text,
                                           std::vector<std::string> changes = {},
                                           Labels labels = Labels::kNeeded) {
  const pb::JobSpec spec = TestJob(std::move(changes)).spec();
  pb::Statistics statistics;
  statistics.add_means(10);
  statistics.add_deviations(2);
  MemoryFiles files;
  files.Put("data", text);
  SHOAL_ASSIGN_OR_RETURN(RecordStream stream, RecordStream::Open(files, "data", spec, labels));
  Records one(Features(spec.data()), 1);
  for (std::vector<Record> all;;) {
    SHOAL_ASSIGN_OR_RETURN(const bool more, stream.scanner().Next());
    if (!more) return all;
    SHOAL_RETURN_IF_ERROR(stream.decoder().Decode(stream.scanner(), statistics, one, 0));
    all.emplace_back(one.label(0), one.numerics(0)[0], one.keys(0)[0]);
  }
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
  for (const char* text : {"label,x,id\n3,14,a\n", "id\tunused\tx\tlabel\r\na\t\t14.0\t3",
                           "\xef\xbb\xbfLabel; X ;\"ID\"\n3;+14;\"a\"\n\n",
                           "Report, March\nlabel|x|id\n3|1.4e1|a\n"}) {
    EXPECT_THAT(ValueOf(Decode(text)), ElementsAre(expected)) << text;
  }
  for (const char* text :
       {"3, 14, a\n", "|1x3 A title\n3,14,a\n", "label,x,id\n3,14,a\n", "3\t14\ta"}) {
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
  for (const char* bad : {"2", "0.5", "?", "y"})
    EXPECT_THAT(LabelFrom(bad), FailsWith("is not a label"));
  EXPECT_EQ(ValueOf(LabelFrom(">50K", "['>50K']")), 1);
  EXPECT_EQ(ValueOf(LabelFrom("1", "['>50K']")), 0);
  EXPECT_THAT(LabelFrom("", "['>50K']"), FailsWith("empty label"));
}

TEST(DecoderTest, FilesThatCannotBeRead) {
  EXPECT_THAT(Decode("3,14,a\n"), FailsWith("name its columns in spec.data.columns"));
  EXPECT_THAT(Decode("3,14\n4,15\n", {"data.columns=[label, x, id]"}),
              FailsWith("has 2 fields, but spec.data.columns names 3"));
  EXPECT_THAT(Decode("label,x,x,id\n"), FailsWith("2 columns \"x\""));
  EXPECT_THAT(Decode("\x1f\x8b..."), FailsWith("compressed"));
  EXPECT_THAT(Decode("\xff\xfel"), FailsWith("UTF-16"));
}

// Stored models depend on this value, which is from the reference implementation of XXH3.
TEST(DecoderTest, TheKeyHashIsFixed) { EXPECT_EQ(KeyOf("city", "Oslo"), 8647766617524932057U); }

}  // namespace
}  // namespace shoal
