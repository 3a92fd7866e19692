#include "master/autoscale/worker_search.h"

#include <functional>

#include "lib/base/random.h"
#include "lib/spec/epoch_shape.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using testing::ElementsAre;
using Curve = std::function<double(int workers)>;

// The counts that it goes through.
std::vector<int> Search(int start, const WorkerCounts& candidates, const Curve& rate,
                        int readings = 100) {
  WorkerSearch search;
  std::vector<int> counts = {start};
  for (int i = 0; i < readings; ++i) {
    const auto step = search.OnRate(counts.back(), rate(counts.back()), candidates);
    if (step && step->workers != counts.back()) counts.push_back(step->workers);
  }
  return counts;
}

int Turns(const std::vector<int>& counts) {
  int turns = 0;
  for (size_t i = 2; i < counts.size(); ++i)
    turns += (counts[i] > counts[i - 1]) != (counts[i - 1] > counts[i - 2]) ? 1 : 0;
  return turns;
}

Curve FlatFrom(int knee) {
  return [knee](int workers) { return std::min(workers, knee); };
}

TEST(WorkerSearchTest, AddsWorkersWhileTheyPayAndTakesBackTheRest) {
  EXPECT_THAT(Search(1, {1, 32}, FlatFrom(8)), ElementsAre(1, 2, 3, 5, 8, 12, 8));
  EXPECT_THAT(Search(16, {1, 16}, FlatFrom(8)), ElementsAre(16, 12, 9, 7, 8));
}

TEST(WorkerSearchTest, StaysWithinItsBounds) {
  EXPECT_THAT(Search(2, {1, 6}, FlatFrom(8)), ElementsAre(2, 3, 5, 6));
  EXPECT_THAT(Search(12, {10, 12}, FlatFrom(2)), ElementsAre(12, 10));
  EXPECT_THAT(Search(3, {3, 3}, FlatFrom(2)), ElementsAre(3));
}

TEST(WorkerSearchTest, ComesCloseToTheBestCountDespiteNoiseAndDoesNotFlap) {
  Random random(1);
  for (int best = 1; best <= 100; ++best) {
    // Past the best count, the workers of the second curve get in each other's way.
    const Curve crowded = [best](int n) { return n / (1 + 1.0 * n * (n - 1) / best / best); };
    for (const Curve& curve : {FlatFrom(best), crowded}) {
      for (const int start : {1, best, 2 * best}) {
        const std::vector<int> counts = Search(
            start, {1, 300}, [&](int n) { return curve(n) * (0.98 + 0.04 * random.Uniform()); });
        SCOPED_TRACE(testing::PrintToString(counts));
        EXPECT_GE(curve(counts.back()), 0.85 * curve(best));
        EXPECT_LE(counts.back(), std::max(best + 2.0, 1.2 * best));
        EXPECT_LE(Turns(counts), 2);
      }
    }
  }
}

TEST(WorkerSearchTest, ARateThatSwingsIsFollowedLessAndLess) {
  int reading = 0;
  const Curve swinging = [&](int n) { return std::min(n, 8) * (reading++ / 20 % 2 + 1); };
  const size_t early = Search(8, {1, 32}, swinging, 200).size();
  reading = 0;
  EXPECT_EQ(Search(8, {1, 32}, swinging, 900).size(), early);
}

TEST(WorkerSearchTest, InSyncModeOnlyCountsThatShortenAStepAreTried) {
  const Curve eight_lanes = [](int n) { return 1.0 / static_cast<double>(DivideUp(8, n)); };
  const WorkerCounts candidates{.least = 1, .most = 32, .full = 8};
  EXPECT_THAT(Search(1, candidates, eight_lanes), ElementsAre(1, 2, 3, 4, 8));
  EXPECT_THAT(Search(16, candidates, eight_lanes), ElementsAre(16, 8, 4, 8));
}

}  // namespace
}  // namespace shoal
