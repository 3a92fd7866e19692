#include "lib/data/sources/task_plan.h"

#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "lib/base/key_set.h"
#include "lib/data/sources/file_list.h"
#include "lib/data/sources/indexer.h"
#include "lib/data/sources/task_reader.h"
#include "lib/data/statistics/histogram.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"
#include "tests/support/zstd.h"

namespace shoal {
namespace {

using Order = std::vector<int>;

// Records whose labels count up from 0, in files of the given sizes.
class Data {
 public:
  Data(const std::vector<int>& sizes, std::vector<std::string> changes, bool compressed = false) {
    changes.insert(changes.begin(), {"data.train=[d]", "training.batchSize=7"});
    spec_ = TestJob(std::move(changes)).spec();
    int record = 0;
    for (size_t file = 0; file < sizes.size(); ++file) {
      std::string csv = "label,x,id\n";
      for (int i = 0; i < sizes[file]; ++i, ++record) {
        const bool bad = spec_.data().max_bad_records() > 0 && record % 100 == 1;
        absl::StrAppend(&csv, record, bad ? ",x" : ",", 1'000'000'000 + record,
                        i % 5 == 0 ? ",\"two\nlines\"\n\n" : ",a\n");
      }
      files.Put(absl::StrCat("d/", file, ".csv"), compressed ? ToZstd(csv) : csv);
    }
    files.Put("d/_SUCCESS", "not data");
    pb::DataIndex index;
    for (const pb::DataFile& file : ValueOf(ListDataFiles(files, spec_.data()))) {
      const Serial serial = index.files_size();
      *index.add_files() = ValueOf(IndexFile(files, file, spec_, serial, [] { return true; }));
    }
    plan = ValueOf(TaskPlan::Create(spec_, index));
  }

  absl::Status Append(const pb::TaskData& task, Order& order) {
    TaskReader reader(spec_, plan->Statistics());
    TaskFetcher fetcher(files);
    SHOAL_ASSIGN_OR_RETURN(const TaskRecords records, reader.Read(fetcher, task));
    Records all = reader.NewRecords();
    skipped += records.Fill(0, records.order.size(), all);
    for (const float label : all.batch().labels) order.push_back(static_cast<int>(label));
    return absl::OkStatus();
  }

  Order Trained(int epoch) {
    Order order;
    for (int64_t task = 0; task < plan->shape().tasks(); ++task)
      EXPECT_THAT(Append(plan->TrainTask(epoch, task), order), IsOk());
    return order;
  }

  Order Evaluated() {
    Order order;
    for (int64_t task = 0; task < plan->evaluation_tasks(); ++task)
      EXPECT_THAT(Append(plan->EvaluationTask(task), order), IsOk());
    return order;
  }

  const pb::JobSpec& spec() const { return spec_; }

  int skipped = 0;
  MemoryFiles files;
  std::unique_ptr<const TaskPlan> plan;

 private:
  pb::JobSpec spec_;
};

Order UpTo(int count) {
  Order order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order Sorted(Order order) {
  std::ranges::sort(order);
  return order;
}

TEST(TaskPlanTest, EachEpochHasEveryRecordOnceInANewOrder) {
  for (const int records : {1, 6, 7, 113, 2001})
    EXPECT_EQ(Sorted(Data({records}, {}).Trained(0)), UpTo(records));
  Data data({512, 0, 700}, {});
  EXPECT_EQ(Sorted(data.Trained(1)), UpTo(1212));
  EXPECT_NE(data.Trained(0), data.Trained(1));
  EXPECT_NE(data.Trained(0), Data({512, 0, 700}, {"training.seed=1"}).Trained(0));
}

TEST(TaskPlanTest, TheOrderDoesNotDependOnHowRecordsAreSplitIntoFiles) {
  EXPECT_EQ(Data({1212}, {"data.evalFraction=0.1"}).Trained(0),
            Data({5, 507, 0, 700}, {"data.evalFraction=0.1"}).Trained(0));
}

TEST(TaskPlanTest, AJobThatHasBegunKeepsTheTasksThatItsLedgersCount) {
  Data data({700}, {});
  ASSERT_EQ(data.plan->shape().tasks(), 16);
  data.plan =
      ValueOf(TaskPlan::Create(data.spec(), data.plan->index(), EpochShape(100, 25, 0).ToProto()));
  EXPECT_EQ(data.plan->shape().tasks(), 25);
  EXPECT_EQ(Sorted(data.Trained(0)), UpTo(700));
}

TEST(TaskPlanTest, WithoutShufflingTheOrderIsThatOfTheFiles) {
  EXPECT_EQ(Data({300, 700}, {"data.shuffle=false"}).Trained(1), UpTo(1000));
}

TEST(TaskPlanTest, ATaskMixesDistantPartsOfTheData) {
  const Order order = Data({8000}, {}).Trained(0);
  EXPECT_NEAR(std::accumulate(order.begin(), order.begin() + 500, 0) / 500.0, 4000, 1200);
}

TEST(TaskPlanTest, HeldOutRecordsAreTheRightShareAndNeverTrained) {
  for (const double share : {0.002, 0.2, 0.37, 0.9}) {
    Data data({300, 700}, {absl::StrCat("data.evalFraction=", share)});
    Order all = data.Evaluated();
    EXPECT_EQ(std::ssize(all), std::lround(1000 * share));
    std::ranges::copy(data.Trained(1), std::back_inserter(all));
    EXPECT_EQ(Sorted(all), UpTo(1000));
  }
}

TEST(TaskPlanTest, StatisticsOfLargeNumbersAreAccurate) {
  const pb::Statistics statistics = Data({300, 0, 701}, {}).plan->Statistics();
  EXPECT_DOUBLE_EQ(statistics.label_mean(), 500);
  EXPECT_DOUBLE_EQ(statistics.means(0), 1'000'000'500);
  EXPECT_NEAR(statistics.deviations(0), std::sqrt((1001.0 * 1001 - 1) / 12), 1e-4);
}

TEST(TaskPlanTest, AFileThatChangesIsNoticed) {
  Data data({100}, {});
  data.files.BytesOf("d/0.csv") += "1,2,a\n";
  Order order;
  EXPECT_THAT(data.Append(data.plan->TrainTask(0, 0), order),
              FailsWith("changed during the job: d/0.csv had"));
}

TEST(TaskPlanTest, AChangeIsNoticedThatKeepsTheSizeAndTheTime) {
  Data data({100}, {});
  std::string& csv = data.files.BytesOf("d/0.csv");
  csv[csv.rfind(",a\n") + 1] = 'b';
  Order order;
  EXPECT_THAT(data.Append(data.plan->TrainTask(0, 0), order),
              FailsWith("d/0.csv has other contents now, in lines 2 to"));
}

TEST(TaskPlanTest, ACopyGivesTheSameOrderAndSkipsTheSameRecords) {
  const std::vector<std::string> settings = {"data.evalFraction=0.1", "data.maxBadRecords=13"};
  Data plain({512, 0, 700}, settings);
  Data copied({1212}, settings, /*compressed=*/true);
  const Order trained = plain.Trained(0);
  EXPECT_EQ(copied.Trained(0), trained);
  EXPECT_EQ(copied.Evaluated(), plain.Evaluated());
  EXPECT_EQ(copied.skipped, 13);
  EXPECT_EQ(plain.skipped, 13);
  EXPECT_EQ(copied.plan->Statistics().DebugString(), plain.plan->Statistics().DebugString());
}

TEST(TaskPlanTest, ADamagedCopyIsNoticedAndRemoved) {
  Data data({100}, {}, /*compressed=*/true);
  data.files.BytesOf("out/checkpoints/copy-0")[50] ^= 1;
  Order order;
  EXPECT_THAT(data.Append(data.plan->TrainTask(0, 0), order),
              FailsWith("copy of d/0.csv, is damaged"));
  EXPECT_FALSE(data.files.Stat("out/checkpoints/copy-0").ok());
}

TEST(HistogramTest, CutsEqualSharesHoweverTheNumbersAreSplit) {
  Random random(1);
  Histogram whole(4);
  std::vector<Histogram> parts(3, Histogram(4));
  for (int i = 0; i < 50'000; ++i) {
    const double number = 1990 + 40 * random.Uniform();
    whole.Add(number);
    parts[i < 10 ? 0 : 1 + i % 2].Add(number);
  }
  Histogram merged(4);
  for (const Histogram& part : parts) merged.Merge(part.ToProto());
  EXPECT_EQ(merged.Boundaries(), whole.Boundaries());
  EXPECT_THAT(whole.Boundaries(), testing::Pointwise(testing::DoubleNear(0.3), {2000, 2010, 2020}));
}

TEST(KeySetTest, GroupsDistinctKeysByPartition) {
  Random random(1);
  KeySet set;
  for (const int count : {5000, 0, 1, 64}) {
    std::vector<Key> uses(count);
    for (Key& key : uses) key = random.Below(900);
    set.Build(uses, 7);
    EXPECT_EQ(set.keys().size(), std::set(uses.begin(), uses.end()).size());
    for (int i = 0; i < count; ++i) {
      const int partition = PartitionOf(uses[i], 7);
      ASSERT_EQ(set.keys()[set.positions()[i]], uses[i]);
      ASSERT_LT(set.positions()[i] - set.begin(partition), set.count(partition));
    }
  }
}

}  // namespace
}  // namespace shoal
