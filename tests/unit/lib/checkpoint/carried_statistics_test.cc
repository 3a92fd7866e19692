#include "lib/checkpoint/carried_statistics.h"

#include <gmock/gmock.h>

#include "lib/base/repeated.h"
#include "lib/data/features/input_order.h"
#include "tests/support/jobs.h"

namespace shoal {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// A regression whose columns have one letter each. A number's mean is `mean` plus its position.
pb::CommitRecord Job(std::string_view numbers, std::string_view labels = "y", double mean = 0) {
  pb::CommitRecord commit_record;
  pb::JobSpec& spec = *commit_record.mutable_job()->mutable_spec();
  pb::Statistics& statistics = *commit_record.mutable_blueprint()->mutable_statistics();
  spec.mutable_model()->set_task(pb::ModelSpec::regression);
  for (const char label : labels)
    spec.mutable_data()->mutable_label()->add_columns(std::string{label});
  pb::FeatureSpec& feature = *spec.mutable_data()->add_features();
  feature.set_type(pb::FeatureSpec::numeric);
  for (const char number : numbers) {
    feature.add_columns(std::string{number});
    statistics.add_means(mean + statistics.means_size());
    statistics.add_deviations(1);
  }
  return commit_record;
}

pb::Statistics& StatisticsOf(pb::CommitRecord& job) {
  return *job.mutable_blueprint()->mutable_statistics();
}

pb::Statistics Carried(const pb::CommitRecord& source, const pb::CommitRecord& job,
                       const pb::SparseValues& seen = {}) {
  return ValueOf(CarryStatistics(source, job.job().spec(), job.blueprint().statistics(), seen));
}

pb::Bounds UpTo(double highest) {
  pb::Bounds bounds;
  bounds.set_highest(highest);
  bounds.set_high_fence(2 * highest);
  return bounds;
}

TEST(CarriedStatisticsTest, NumbersKeepTheSourcesMeansByName) {
  const pb::Statistics carried = Carried(Job("ab"), Job("bcA", "y", /*mean=*/10));
  EXPECT_THAT(carried.means(), ElementsAre(1, 11, 0));
  EXPECT_THAT(carried.number_order(), IsEmpty());
}

TEST(CarriedStatisticsTest, NumbersKeepTheSourcesBoundsUnlessTheyHaveDriftedBeyond) {
  pb::CommitRecord source = Job("ab");
  (*StatisticsOf(source).mutable_bounds())[0] = UpTo(15);
  (*StatisticsOf(source).mutable_bounds())[1] = UpTo(5);
  pb::CommitRecord job = Job("bca");
  for (int i = 0; i < 3; ++i) (*StatisticsOf(job).mutable_bounds())[i] = UpTo(20);

  const pb::Statistics carried = Carried(source, job);
  EXPECT_EQ(carried.bounds().at(0).highest(), 20);
  EXPECT_EQ(carried.bounds().at(1).highest(), 20);
  EXPECT_EQ(carried.bounds().at(2).highest(), 15);
}

TEST(CarriedStatisticsTest, ALabelKeepsTheSourcesUnitAndItsOwnBounds) {
  pb::CommitRecord job = Job("a", "zy");
  StatisticsOf(job).set_label_mean(300);
  StatisticsOf(job).add_more_label_means(400);
  StatisticsOf(job).add_label_scales()->set_scale(30);
  StatisticsOf(job).add_label_scales()->set_scale(40);
  StatisticsOf(job).mutable_label_scales(1)->set_highest(900);
  pb::CommitRecord source = Job("a", "y");
  StatisticsOf(source).set_label_mean(70);
  EXPECT_EQ(Carried(source, job).label_scales(1).scale(), 1);
  EXPECT_EQ(Carried(source, job).more_label_means(0), 0);

  StatisticsOf(source).add_label_scales()->set_scale(7);
  const pb::Statistics carried = Carried(source, job);
  EXPECT_EQ(carried.label_mean(), 300);
  EXPECT_EQ(carried.label_scales(0).scale(), 30);
  EXPECT_EQ(carried.more_label_means(0), 70);
  EXPECT_EQ(carried.label_scales(1).scale(), 7);
  EXPECT_EQ(carried.label_scales(1).highest(), 900);
}

TEST(CarriedStatisticsTest, SparseValuesKeepTheSourcesScalesAndNewOnesTheirOwn) {
  const auto add_index = [](pb::CommitRecord& to, Key key, double scale) {
    pb::ValueScale& index = *StatisticsOf(to).mutable_sparse_scales()->add_indices();
    index.set_key(key);
    index.set_scale(scale);
  };
  pb::CommitRecord source;
  StatisticsOf(source).set_fields(1);
  pb::CommitRecord job = source;
  StatisticsOf(job).mutable_sparse_scales()->add_fields();
  add_index(job, 1, 50);
  add_index(job, 2, 60);
  EXPECT_FALSE(Carried(source, job).has_sparse_scales());

  add_index(source, 2, 6);
  add_index(source, 3, 7);
  const auto scale = [](double value) { return testing::Property(&pb::ValueScale::scale, value); };
  EXPECT_THAT(Carried(source, job).sparse_scales().indices(),
              ElementsAre(scale(50), scale(6), scale(7)));
}

TEST(CarriedStatisticsTest, ASourceOfOnesLeavesNewIndicesTheirScales) {
  pb::CommitRecord source;
  StatisticsOf(source).set_fields(1);
  pb::CommitRecord job = source;
  StatisticsOf(source).mutable_sparse_scales();
  EXPECT_FALSE(Carried(source, job).has_sparse_scales());

  pb::SparseScales& scales = *StatisticsOf(job).mutable_sparse_scales();
  scales.add_fields();
  for (const Key highest : {3, 500, 900}) {
    pb::ValueScale& index = *scales.add_indices();
    index.set_key(highest);
    *index.mutable_bounds() = UpTo(static_cast<double>(highest));
  }
  const auto key = [](Key value) { return testing::Property(&pb::ValueScale::key, value); };
  pb::SparseValues seen;
  seen.add_keys(500);
  EXPECT_THAT(Carried(source, job, seen).sparse_scales().indices(), ElementsAre(key(3), key(900)));
  seen.set_keys_overflowed(true);
  EXPECT_THAT(Carried(source, job, seen).sparse_scales().indices(), ElementsAre(key(900)));
}

TEST(CarriedStatisticsTest, AUsersModelKeepsEachInputInItsPlace) {
  const auto order_of = [](const std::string& numbers) {
    pb::CommitRecord job = Job(numbers);
    job.mutable_job()->mutable_spec()->mutable_model()->set_type(pb::ModelSpec::custom);
    const pb::Statistics carried = Carried(Job("abc"), job);
    const std::vector<char> ordered =
        InOrder(std::vector(numbers.begin(), numbers.end()), View(carried.number_order()));
    return std::string(ordered.begin(), ordered.end());
  };
  EXPECT_EQ(order_of("cab"), "abc");
  EXPECT_EQ(order_of("dcba"), "abcd");
  EXPECT_EQ(order_of("cad"), "adc");
  EXPECT_EQ(order_of("ca"), "ac");
}

TEST(KeyOrderTest, ListsMoveWithTheirWeights) {
  const std::vector<Key> keys = {10, 11, 30};
  const std::vector<uint32_t> ends = {2, 2, 3};
  const std::vector<float> weights = {0.25, 0.75, 1};
  KeyOrder order(std::vector{2, 0, 1});
  const KeyLists moved = order.Apply({keys, ends, weights});
  EXPECT_THAT(std::vector(moved.keys.begin(), moved.keys.end()), ElementsAre(30, 10, 11));
  EXPECT_THAT(std::vector(moved.ends.begin(), moved.ends.end()), ElementsAre(1, 3, 3));
  EXPECT_THAT(std::vector(moved.weights.begin(), moved.weights.end()), ElementsAre(1, 0.25, 0.75));
}

}  // namespace
}  // namespace shoal
