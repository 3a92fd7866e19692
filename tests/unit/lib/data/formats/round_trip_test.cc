// Seeded records, written in each format of which we have a parser of our own, must read back.
#include <isa-l/crc.h>
#include <zlib.h>

#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/data/formats/open.h"
#include "lib/data/values/value_reader.h"
#include "proto/tf_example.pb.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"
#include "tests/support/zstd.h"

namespace shoal {
namespace {

using Texts = std::vector<std::string>;

// Each row as its values, with a space between them.
absl::StatusOr<Texts> Read(const std::string& bytes,
                           const std::string& change = "data.shuffle=true") {
  MemoryFiles files;
  files.Put("f", bytes);
  const auto file = ValueOf(files.Open("f"));
  const Features features(TestJob({change}).spec());
  SHOAL_ASSIGN_OR_RETURN(const auto rows, OpenColumns(*file, {"f", features}));
  for (Texts all;;) {
    SHOAL_ASSIGN_OR_RETURN(const bool more, rows->Next());
    if (!more) return all;
    const ColumnBatch& batch = rows->batch();
    for (size_t i = 0; i < batch.size(); ++i) {
      Texts values;
      for (const Column& column : batch.columns) {
        if (!column[i].is_empty()) values.push_back(TextOf(column[i]));
      }
      all.push_back(absl::StrJoin(values, " ") +
                    (batch.flaws.contains(i) ? batch.flaws.at(i) : ""));
    }
  }
}

std::string Gzipped(const std::string& bytes) {
  z_stream zlib{};
  deflateInit2(&zlib, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string in = bytes;
  std::string out(deflateBound(&zlib, in.size()), '\0');
  zlib.next_in = reinterpret_cast<Bytef*>(in.data());
  zlib.avail_in = in.size();
  zlib.next_out = reinterpret_cast<Bytef*>(out.data());
  zlib.avail_out = out.size();
  deflate(&zlib, Z_FINISH);
  out.resize(zlib.total_out);
  deflateEnd(&zlib);
  return out;
}

std::string WithChecksum(std::string bytes) {
  const uint32_t crc = ~crc32_iscsi(reinterpret_cast<unsigned char*>(bytes.data()),
                                    static_cast<int>(bytes.size()), ~0U);
  const uint32_t masked = std::rotr(crc, 15) + 0xa282ead8;
  return bytes.append(reinterpret_cast<const char*>(&masked), sizeof masked);
}

// Several buffers long, so that every kind of token gets cut by a buffer's end.
struct Files {
  explicit Files(uint64_t seed, int records) {
    Random random(seed);
    const std::string end = std::array{"\n", "\r\n", "\r", "\n \n"}[seed % 4];
    for (int i = 0; i < records; ++i) {
      const auto x = static_cast<int64_t>(random.Next()) >> random.Below(64);
      Texts ids(1 + random.Below(6));
      for (std::string& id : ids) id = absl::StrCat(random.Below(1000));
      expected.push_back(absl::StrCat(i, " ", x, " ", absl::StrJoin(ids, " ")));
      absl::StrAppend(&jsonl, R"({"id": [)", absl::StrJoin(ids, ","),
                      R"(], "z": {"x": "é𝄞"}, "x": )", x, R"(, "label": )", i, "}", end);
      absl::StrAppend(&libsvm, i, " ", ids[0], ":", x, end);
      expected_sparse.push_back(absl::StrCat(i, " 0 ", ids[0], " ", x));

      pb::TfExample example;
      const auto add = [&](const char* name) {
        pb::TfExample::Feature& feature = *example.mutable_features()->add_features();
        feature.set_name(name);
        return feature.mutable_value();
      };
      add("id")->mutable_texts()->mutable_values()->Assign(ids.begin(), ids.end());
      add("x")->mutable_integers()->add_values(x);
      add("label")->mutable_floats()->add_values(static_cast<float>(i));
      const uint64_t size = example.ByteSizeLong();
      tfrecord += WithChecksum({reinterpret_cast<const char*>(&size), sizeof size}) +
                  WithChecksum(example.SerializeAsString());
    }
  }

  Texts expected;
  Texts expected_sparse;
  std::string jsonl;
  std::string libsvm;
  std::string tfrecord;
};

TEST(RoundTripTest, EveryFormatReadsBackThroughEveryCompression) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Files files(seed, 12'000);
    const auto pack = [&](const std::string& bytes) {
      const std::string first = bytes.substr(0, Random(seed).Below(bytes.size()));
      const std::string rest = bytes.substr(first.size());
      return std::array{bytes, Gzipped(first) + Gzipped(rest),
                        ToZstd(first) + ToZstd(rest)}[seed % 3];
    };
    EXPECT_TRUE(ValueOf(Read(pack(files.jsonl))) == files.expected) << seed;
    EXPECT_TRUE(ValueOf(Read(pack(files.tfrecord))) == files.expected) << seed;
    EXPECT_TRUE(ValueOf(Read(pack(files.libsvm), "data={train: [f]}")) == files.expected_sparse)
        << seed;
  }
}

TEST(RoundTripTest, Utf16ReadsBackInBothOrders) {
  Random random(1);
  std::u16string text = u"\ufefflabel,x,id\n";
  Texts expected;
  for (int i = 0; i < 30'000; ++i) {
    std::string& row = expected.emplace_back("1 2 a");
    text += u"1,2,a";
    for (uint64_t letters = random.Below(4); letters > 0; --letters) {
      const uint64_t letter = random.Below(3);
      row += std::array{"é", "€", "𝄞"}[letter];
      text += std::array{u"é", u"€", u"𝄞"}[letter];
    }
    text += u'\n';
  }
  std::string bytes(reinterpret_cast<const char*>(text.data()), 2 * text.size());
  EXPECT_TRUE(ValueOf(Read(bytes)) == expected);
  EXPECT_TRUE(ValueOf(Read(bytes.substr(2), "data.encoding=utf-16le")) == expected);
  for (size_t i = 0; i < bytes.size(); i += 2) std::swap(bytes[i], bytes[i + 1]);
  EXPECT_TRUE(ValueOf(Read(bytes)) == expected);
}

TEST(RoundTripTest, TheSecondByteOfACharacterIsNoSeparatorOrBackslash) {
  const auto read = [](const char* bytes) {
    return ValueOf(Read(bytes, "data.encoding=Shift_JIS"));
  };
  EXPECT_EQ(read("label|x|id\n1|2|\x83\x7c\x95\x5c\n"), Texts{"1 2 ポ表"});
  EXPECT_EQ(read("{\"label\": 1, \"x\": 2, \"id\": \"\\\"\x95\x5c\"}"), Texts{"1 2 \"表"});
}

TEST(RoundTripTest, AByteOrderMarkOverrulesTheField) {
  const std::string field = "data.encoding=windows-1251";
  EXPECT_EQ(ValueOf(Read("label,x,id\n1,2,\xdf", field)), Texts{"1 2 Я"});
  EXPECT_EQ(ValueOf(Read("\ufefflabel,x,id\n1,2,Я", field)), Texts{"1 2 Я"});
}

TEST(RoundTripTest, ALastLetterThatCouldTakeAnAccentIsNotLost) {
  EXPECT_EQ(ValueOf(Read("label,x,id\n1,2,a", "data.encoding=windows-1258")), Texts{"1 2 a"});
}

TEST(RoundTripTest, TextThatIsNotInItsEncodingIsRefusedWithItsLine) {
  const auto late = [](const std::string& line, const std::string& last) {
    std::string text;
    for (int i = 0; i < 200'000; ++i) text += line;
    return text + last;
  };
  // Lines of seven bytes put a CRLF across the end of some read.
  const std::string table = "label,x,id\r\n" + late("1,2,a\r\n", "1,2,\"a\r\n\x81\"\r\n");
  EXPECT_THAT(Read(table), FailsWith("f, line 200003: is not valid UTF-8; name the file's"));
  EXPECT_THAT(Read(table, "data.encoding=cp1252"),
              FailsWith("f, line 200003: is not valid WINDOWS-1252"));
  EXPECT_THAT(Read("A title\nlabel,x,id,caf\xe9\n"), FailsWith("line 2: is not valid UTF-8"));
  EXPECT_THAT(Read("{}\n{\"id\": \"\xe9\"}\n"), FailsWith("line 2: is not valid UTF-8"));
  EXPECT_THAT(Read("1 2:3\r1 2:3 # \xe9", "data={train: [f]}"), FailsWith("line 2: is not valid"));
}

TEST(RoundTripTest, NoCutAndNoFlippedBitGivesOtherRecords) {
  const Files files(0, 1);
  for (const std::string& intact : {files.tfrecord, Gzipped(files.jsonl), ToZstd(files.jsonl)}) {
    const std::string format =
        intact == files.tfrecord ? "data.format=tfrecord" : "data.format=jsonl";
    for (size_t at = 4; at < intact.size(); ++at) {
      EXPECT_THAT(Read(intact.substr(0, at), format), FailsWith("cut short")) << at;
      std::string flipped = intact;
      flipped[at] ^= 4;
      EXPECT_EQ(Read(flipped, format).value_or(files.expected), files.expected) << at;
    }
  }
}

TEST(RoundTripTest, ASmallFileCannotExpandWithoutEnd) {
  const std::string frame = ToZstd("#" + std::string(8 << 20, 'x') + "\n");
  std::string bomb;
  for (int i = 0; i < 10'000; ++i) bomb += frame;
  EXPECT_THAT(Read(bomb, "data={train: [f]}"), FailsWith("expands more than 500 times"));
  EXPECT_THAT(Read("{" + std::string(2 * kLongestRecord, ' ')),
              FailsWith("line 1: is longer than 16 MiB"));
}

}  // namespace
}  // namespace shoal
