#include "lib/data/statistics/scales.h"

#include <cmath>
#include <functional>
#include <numbers>
#include <set>

#include "lib/base/random.h"
#include "lib/data/features/value_scaler.h"
#include "lib/data/statistics/outliers.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

double Normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.Uniform()));
  return radius * std::cos(2 * std::numbers::pi * random.Uniform());
}

Spread Drawn(int count, const std::function<double(Random&)>& draw, uint64_t seed = 1) {
  Random random(seed);
  Spread spread;
  for (int i = 0; i < count; ++i) spread.Add(draw(random));
  return spread;
}

Bulk BulkOfNumbers(const Spread& spread) { return BulkOf(spread, kOutlyingShareOfNumbers); }

TEST(OutliersTest, AFewWildValuesChangeNothing) {
  const std::vector<std::function<double(Random&)>> columns = {
      [](Random& random) { return 70 + 12 * Normal(random); },
      [](Random& random) { return 1.7e9 + 500 * random.Uniform(); },
      [](Random& random) { return 1e-9 * Normal(random); },
      [](Random& random) { return std::exp(Normal(random)); },
      [](Random& random) { return random.Below(5) == 0 ? 1 : 0; }};
  for (const auto& column : columns) {
    for (const int count : {200, 30'000}) {
      Spread spread = Drawn(count, column);
      const Bulk clean = BulkOfNumbers(spread);
      for (const double wild : {-99'999.0, 8e9, 3e38}) spread.Add(wild);
      const Bulk bulk = BulkOfNumbers(spread);
      EXPECT_FALSE(clean.has_outliers);
      EXPECT_EQ(bulk.moments.count, count);
      EXPECT_NEAR(bulk.moments.deviation() / clean.moments.deviation(), 1, 1e-6);
      const double margin = 2 * clean.moments.deviation();
      EXPECT_NEAR(Bounds::Of(bulk.bounds).Apply(8e9), clean.bounds.highest() + margin,
                  margin / 1000);
      EXPECT_NEAR(Bounds::Of(bulk.bounds).Apply(-99'999), clean.bounds.lowest() - margin,
                  margin / 1000);
    }
  }
}

TEST(OutliersTest, WildValuesOfEverySizeAreFoundThoughTheyLeaveNoGap) {
  Spread spread = Drawn(50'000, Normal);
  for (int i = 0; i < 100; ++i) spread.Add(5 * std::pow(1.3, i));
  const Bulk bulk = BulkOfNumbers(spread);
  EXPECT_NEAR(bulk.moments.deviation(), 1, 0.05);
  EXPECT_LT(bulk.bounds.highest(), 50);
}

TEST(OutliersTest, LongTailsAndRareValuesAreKept) {
  const std::vector<std::function<double(Random&)>> columns = {
      [](Random& random) { return std::exp(2 * Normal(random)); },
      [](Random& random) { return std::pow(1 - random.Uniform(), -0.5); },
      [](Random& random) { return random.Below(5000) == 0 ? 1 : 0; },
      [](Random& random) { return random.Below(200) == 0 ? 900 * std::exp(Normal(random)) : 0; },
      [](Random& random) { return Normal(random) + (random.Below(30) == 0 ? 500 : 0); }};
  for (const auto& column : columns) {
    for (uint64_t seed = 1; seed <= 5; ++seed)
      EXPECT_FALSE(BulkOfNumbers(Drawn(20'000, column, seed)).has_outliers) << seed;
  }
}

TEST(OutliersTest, RareValuesAreKeptWhateverTheUsualOneIs) {
  for (const double usual : {0.0, 1.0, 100.0, 1000.0, -273.15, 1.7e9}) {
    for (const double lowest : {0.0, -300.0}) {
      const auto column = [=](Random& random) {
        return usual + (random.Below(150) == 0 ? lowest + 800 * random.Uniform() : 0);
      };
      Spread spread = Drawn(30'000, column);
      spread.Add(1e15);
      EXPECT_EQ(BulkOfNumbers(spread).moments.count, 30'000) << usual << " " << lowest;
    }
  }
}

TEST(OutliersTest, OnlyAHandfulOfLabelsAreWild) {
  Spread spread = Drawn(50'000, Normal);
  spread.Add(300, 5);
  EXPECT_TRUE(BulkOf(spread, kOutlyingShareOfLabels).has_outliers);
  spread.Add(300, 7);
  EXPECT_FALSE(BulkOf(spread, kOutlyingShareOfLabels).has_outliers);
}

TEST(OutliersTest, LaterDataMayGoWellBeyondTheRangeButNotWildly) {
  const Bounds bounds =
      Bounds::Of(BulkOfNumbers(Drawn(500, [](Random& random) { return random.Below(11); })).bounds);
  EXPECT_EQ(bounds.Apply(60), 60);
  EXPECT_EQ(bounds.Apply(6000), 10);
}

struct Item {
  Key key;
  double value;
};
using Draw = std::function<std::vector<Item>(int record, Random&)>;

// Of libsvm records, of which a new file begins at each of `cuts`.
pb::Statistics StatisticsOf(int records, const Draw& draw, const std::set<int>& cuts = {},
                            const std::string& change = "model.bias=true") {
  const pb::JobSpec spec = TestJob({"data={train: [f]}", "model.task=binary", change}).spec();
  const Features features(spec);
  Random random(1);
  ScaleFinder whole;
  for (int i = 0; i < records;) {
    ScaleFinder part(features);
    do {
      std::vector<Key> keys;
      std::vector<float> weights;
      for (const auto [key, value] : draw(i, random)) {
        keys.push_back(key);
        weights.push_back(static_cast<float>(value));
      }
      part.Add({.ids = {keys, std::array{static_cast<uint32_t>(keys.size())}, weights}});
    } while (++i < records && !cuts.contains(i));
    pb::FileIndex file;
    part.WriteTo(file);
    whole.TakeFrom(file);
    EXPECT_EQ(file.ByteSizeLong(), 0);
  }
  pb::Statistics statistics;
  whole.WriteTo(statistics);
  return statistics;
}

// What an index becomes in a record that has only this one. The value 0 stands for its absence.
float Scaled(const pb::Statistics& statistics, Key key, float value) {
  ValueScaler scaler(statistics.sparse_scales(), 1);
  const uint32_t count = value == 0 ? 0 : 1;
  const KeyLists scaled = scaler.Apply({{&key, count}, {&count, 1}, {&value, count}});
  EXPECT_EQ(scaled.ends.back(), scaled.keys.size());
  const auto found = std::ranges::find(scaled.keys, key);
  return found == scaled.keys.end() ? 0 : scaled.weights[found - scaled.keys.begin()];
}

constexpr Key kYear = 1;
constexpr Key kPrice = 2;
constexpr Key kFlag = 3;
constexpr Key kFirstWord = 100;

// With eight words from so many, each of which has `weight` or twice that.
Draw Listings(uint64_t words, double weight) {
  return [=](int record, Random& random) {
    std::vector<Item> items = {{kYear, 2000 + 10 * Normal(random)}};
    if (record % 4 == 0) items.push_back({kPrice, record == 8 ? 1e12 : 5e4 + record % 7});
    if (record % 3 == 0) items.push_back({kFlag, record == 9 ? 7e5 : 1});
    for (int i = 0; i < 8; ++i)
      items.push_back({kFirstWord + random.Below(words), weight * (i == 0 && weight != 1 ? 2 : 1)});
    return items;
  };
}

TEST(SparseScalesTest, EachIndexGetsItsOwnScale) {
  const pb::Statistics statistics = StatisticsOf(9000, Listings(500, 1));
  EXPECT_EQ(statistics.sparse_scales().indices_size(), 3);
  EXPECT_NEAR(Scaled(statistics, kYear, 1990), -1, 0.05);
  EXPECT_NEAR(Scaled(statistics, kPrice, 1e5), 2, 0.01);
  EXPECT_NEAR(Scaled(statistics, kPrice, 1e12), 1.87, 0.01);
  EXPECT_FLOAT_EQ(Scaled(statistics, kFlag, 1), 1);
  EXPECT_NEAR(Scaled(statistics, kFlag, 7e5), 1.94, 0.01);
  EXPECT_EQ(Scaled(statistics, kFirstWord, 1), 1);
}

TEST(SparseScalesTest, AnIndexInMostRecordsIsStandardizedWithItsZeros) {
  const pb::Statistics statistics = StatisticsOf(3000, [](int record, Random&) {
    return std::vector<Item>(record % 5 == 0 ? 0 : 1, {kPrice, 50});
  });
  EXPECT_FLOAT_EQ(Scaled(statistics, kPrice, 50), 0.5);
  EXPECT_FLOAT_EQ(Scaled(statistics, kPrice, 0), -2);
}

TEST(SparseScalesTest, ManyUncommonIndicesInARecordShrinkTogether) {
  for (const double unit : {1e-4, 30.0}) {
    const pb::Statistics statistics = StatisticsOf(3200, [&](int record, Random&) {
      std::vector<Item> items;
      for (Key word = record % 20; word < 1000; word += 20) items.push_back({word, unit});
      return items;
    });
    EXPECT_FLOAT_EQ(Scaled(statistics, 7, static_cast<float>(unit)), 0.2F);
  }
}

TEST(SparseScalesTest, AmongVeryManyOnesTheOtherIndicesKeepTheirScales) {
  const pb::Statistics statistics = StatisticsOf(9000, Listings(1'000'000, 1));
  EXPECT_NEAR(Scaled(statistics, kYear, 1990), -1, 0.05);
  EXPECT_NEAR(Scaled(statistics, kPrice, 1e5), 2, 0.01);
  EXPECT_EQ(Scaled(statistics, kFlag, 1), 1);
  EXPECT_EQ(Scaled(statistics, kFirstWord, 1), 1);
}

TEST(SparseScalesTest, VeryManyVaryingIndicesShareAScale) {
  const pb::Statistics statistics = StatisticsOf(9000, Listings(1'000'000, 300));
  EXPECT_LT(statistics.ByteSizeLong(), 200);
  EXPECT_NEAR(Scaled(statistics, kYear, 1990), -1, 0.05);
  EXPECT_NEAR(Scaled(statistics, kFirstWord, 600), 0.5, 0.3);
  EXPECT_EQ(Scaled(statistics, kFlag, 1), 1);
  EXPECT_FLOAT_EQ(Scaled(statistics, kFirstWord, 1e12), 10 * Scaled(statistics, kFirstWord, 600));
}

TEST(SparseScalesTest, TheyDoNotDependOnHowRecordsAreSplitIntoFiles) {
  for (const Draw& draw : {Listings(50, 0.1), Listings(1'000'000, 1), Listings(1'000'000, 0.1)}) {
    EXPECT_EQ(StatisticsOf(9001, draw, {1, 700, 8500}).DebugString(),
              StatisticsOf(9001, draw).DebugString());
  }
}

TEST(SparseScalesTest, NormalizedSparseRecordsStayAsTheyAre) {
  const auto is_scaled = [](Key words, double value, double extra) {
    const auto draw = [=](int record, Random&) {
      std::vector<Item> items = {{words, extra}};
      for (Key i = 0; i < 4; ++i) items.push_back({(4 * record + i) % words, value});
      return items;
    };
    return StatisticsOf(500, draw).has_sparse_scales();
  };
  EXPECT_FALSE(is_scaled(100, 0.5, 0.3));
  EXPECT_TRUE(is_scaled(100, 0.5, 30));
  EXPECT_TRUE(is_scaled(100, 0.5, 3e-5));
  EXPECT_TRUE(is_scaled(100, 0.05, 0.03));
  EXPECT_TRUE(is_scaled(4, 0.5, 0.3));
}

TEST(SparseScalesTest, OnesAndAModelWithoutABiasGetNone) {
  const auto ones = [](int, Random& random) { return std::vector<Item>{{random.Below(9), 1}}; };
  EXPECT_FALSE(ScalesValues(StatisticsOf(100, ones)));
  EXPECT_TRUE(StatisticsOf(100, ones).has_sparse_scales());
  EXPECT_FALSE(StatisticsOf(100, Listings(9, 5), {}, "model.bias=false").has_sparse_scales());
}

}  // namespace
}  // namespace shoal
