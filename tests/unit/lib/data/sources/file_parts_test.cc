#include "lib/data/sources/file_parts.h"

#include "absl/strings/str_cat.h"
#include "lib/base/random.h"
#include "lib/data/sources/file_list.h"
#include "lib/data/sources/indexer.h"
#include "lib/data/sources/task_plan.h"
#include "lib/data/sources/task_reader.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"
#include "tests/support/zstd.h"

namespace shoal {
namespace {

// All that a job gets out of a file.
struct Yield {
  bool operator==(const Yield&) const = default;

  std::string error;
  std::vector<std::string> warnings;
  std::vector<float> labels;
  int64_t lines = 0;
};

void PrintTo(const Yield& yield, std::ostream* out) {
  *out << yield.error << testing::PrintToString(yield.warnings) << yield.labels.size()
       << " labels, " << yield.lines << " lines";
}

class PartedFile {
 public:
  PartedFile(const std::string& name, std::string bytes, std::vector<std::string> changes = {}) {
    changes.push_back("data.train=[" + name + "]");
    spec_ = TestJob(std::move(changes)).spec();
    files_.Put(name, std::move(bytes));
  }

  Yield InPartsOf(int64_t size) {
    redone = 0;
    absl::StatusOr<Yield> yield = Read(size);
    return yield.ok() ? *std::move(yield) : Yield{.error = MessageOf(yield.status())};
  }

  int redone = 0;

 private:
  absl::StatusOr<pb::FileIndex> Index(const pb::DataFile& part) {
    return IndexFile(files_, part, spec_, ++serial_, [] { return true; });
  }

  absl::StatusOr<Yield> Read(int64_t size) {
    pb::DataIndex index;
    const pb::DataFile whole = ValueOf(ListDataFiles(files_, spec_.data())).front();
    for (const pb::DataFile& part : CutIntoParts(whole, size)) {
      SHOAL_ASSIGN_OR_RETURN(pb::FileIndex one, Index(part));
      if (!IsFirstPart(part) && CheckGuess(*index.files().rbegin(), one).needs_indexing) {
        SHOAL_ASSIGN_OR_RETURN(one, Index(one.file()));
        ++redone;
      }
      *index.add_files() = one;
    }
    Yield yield{.warnings = WarningsOf(index)};
    for (const pb::FileIndex& one : index.files()) yield.lines = std::max(yield.lines, one.lines());
    SHOAL_ASSIGN_OR_RETURN(const auto plan, TaskPlan::Create(spec_, index));
    TaskReader reader(spec_, plan->Statistics());
    TaskFetcher fetcher(files_);
    Records all = reader.NewRecords();
    for (int64_t task = 0; task < plan->shape().tasks(); ++task) {
      SHOAL_ASSIGN_OR_RETURN(const auto records, reader.Read(fetcher, plan->TrainTask(0, task)));
      records.Fill(0, records.order.size(), all);
      std::ranges::copy(all.batch().labels, std::back_inserter(yield.labels));
    }
    return yield;
  }

  pb::JobSpec spec_;
  MemoryFiles files_;
  Serial serial_ = 0;
};

constexpr int64_t kInOnePiece = INT64_MAX;

std::string CsvOf(int records, const std::function<std::string(int)>& rest) {
  std::string csv = "label,x,id\n";
  for (int i = 0; i < records; ++i) absl::StrAppend(&csv, i, ",", rest(i));
  return csv;
}

TEST(FilePartsTest, ACleanFileIsReadOnceWhateverEndsItsLines) {
  for (const std::string ending : {"\n", "\r\n", "\r", "\r\r\n", "\n\n\n"}) {
    PartedFile file("a.csv", CsvOf(300, [&](int) { return "1,\"a\"" + ending; }));
    const Yield whole = file.InPartsOf(kInOnePiece);
    ASSERT_EQ(whole.labels.size(), 300);
    for (int64_t size = 40; size < 60; ++size) {
      EXPECT_EQ(file.InPartsOf(size), whole) << size;
      EXPECT_EQ(file.redone, 0);
    }
  }
}

TEST(FilePartsTest, LinesWithinQuotesAreNeverTakenForRecords) {
  const std::array<std::string, 5> rests = {"1,a\n", "1,\"b\n7,1,c\n8,1,\"\n", "1,\"\n\"\"\n\"\n",
                                            "x,bad\n", "1,\"" + std::string(300, '\n') + "\"\n"};
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    const auto rest = [&](int i) { return rests[i < 5 ? 0 : random.Below(rests.size())]; };
    PartedFile file("a.csv", CsvOf(100, rest), {"data.maxBadRecords=100"});
    const Yield whole = file.InPartsOf(kInOnePiece);
    Yield parted = file.InPartsOf(static_cast<int64_t>(50 + random.Below(400)));
    ASSERT_GT(whole.labels.size(), 50);
    EXPECT_GT(file.redone, 0);
    // Each part has its own allowance of warnings about quotes.
    EXPECT_THAT(parted.warnings, testing::IsSupersetOf(whole.warnings)) << seed;
    parted.warnings = whole.warnings;
    EXPECT_EQ(parted, whole) << seed;
  }
}

TEST(FilePartsTest, AnErrorNamesItsLineInTheWholeFile) {
  PartedFile file("a.csv", CsvOf(500, [](int i) { return i == 400 ? "x,a\n" : "1,a\n"; }));
  EXPECT_THAT(file.InPartsOf(300).error, testing::HasSubstr("a.csv, line 402,"));
}

TEST(FilePartsTest, JsonLinesHaveTheWarningsOfTheWholeFile) {
  std::string lines;
  for (int i = 0; i < 400; ++i) {
    absl::StrAppend(&lines, i % 13 == 5 ? "oops" : "", "{\"label\": ", i, ", \"x\": 1",
                    i == 399 ? ", \"id\": 1" : "", "}\r\n");
  }
  PartedFile file("a.jsonl", lines, {"data.maxBadRecords=40"});
  const Yield whole = file.InPartsOf(kInOnePiece);
  ASSERT_EQ(std::ssize(whole.warnings), kMostFlawsLogged + 1);
  for (const int64_t size : {17, 100, 1000}) EXPECT_EQ(file.InPartsOf(size), whole) << size;
}

TEST(FilePartsTest, TheFirstPartReadsAllOfAFileThatCannotBeEntered) {
  PartedFile file("a.csv", ToZstd(CsvOf(2000, [](int) { return "1,a\n"; })));
  EXPECT_EQ(file.InPartsOf(100).labels.size(), 2000);
  EXPECT_EQ(file.InPartsOf(100), file.InPartsOf(kInOnePiece));
}

}  // namespace
}  // namespace shoal
