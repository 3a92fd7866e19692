#include "serve/web/candidate_index.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>

#include "lib/base/random.h"

namespace shoal {
namespace {

// So many candidates that a search of the graph visits only a part of them.
class CandidateIndexTest : public testing::Test {
 protected:
  static constexpr size_t kDim = 8;
  static constexpr size_t kCandidates = 3000;
  static constexpr size_t kWanted = 10;

  float Dot(const float* a, const float* b) const { return baseline::kKernels.dot(a, b, kDim); }

  void Draw(float* vector) {
    for (size_t i = 0; i < kDim; ++i) vector[i] = static_cast<float>(random.Uniform()) - 0.5F;
    const float length = std::sqrt(Dot(vector, vector));
    for (size_t i = 0; i < kDim; ++i) vector[i] /= length;
  }

  void Redraw(size_t begin, size_t end) {
    vectors.resize(std::max(vectors.size(), end * kDim));
    for (size_t i = begin; i < end; ++i) Draw(&vectors[i * kDim]);
    index.Update(vectors, kDim);
  }

  void Link(size_t most = SIZE_MAX) {
    while (most > 0 && index.LinkNext()) --most;
  }

  // How many of 20 queries get just the best, in order.
  int CountExact() {
    int exact = 0;
    for (int i = 0; i < 20; ++i) {
      std::vector<float> query(kDim);
      Draw(query.data());
      std::vector<size_t> all(vectors.size() / kDim);
      std::iota(all.begin(), all.end(), 0);
      std::ranges::partial_sort(all, all.begin() + kWanted, std::greater(), [&](size_t one) {
        return Dot(query.data(), &vectors[one * kDim]);
      });
      all.resize(kWanted);
      exact += index.Search(query, kWanted) == all ? 1 : 0;
    }
    return exact;
  }

  Random random{1};
  std::vector<float> vectors;
  CandidateIndex index{baseline::kKernels, /*most_values_without_graph=*/0};
};

TEST_F(CandidateIndexTest, ItFindsTheBestHoweverFarTheGraphHasGot) {
  Redraw(0, kCandidates);
  EXPECT_EQ(CountExact(), 20);
  Link(kCandidates / 2);
  EXPECT_EQ(CountExact(), 20);
  Link();
  EXPECT_EQ(index.CountLoose(), 0);
  EXPECT_EQ(CountExact(), 20);

  Redraw(kCandidates - 500, kCandidates + 200);
  EXPECT_EQ(index.CountLoose(), 700);
  EXPECT_EQ(CountExact(), 20);
  Link();
  EXPECT_EQ(CountExact(), 20);

  // Small moves leave the graph as it is, until they add up.
  for (const size_t loose : {size_t{0}, kCandidates + 200}) {
    for (size_t i = 0; i < vectors.size(); i += kDim) vectors[i] += 0.07F;
    index.Update(vectors, kDim);
    EXPECT_EQ(index.CountLoose(), loose);
    EXPECT_EQ(CountExact(), 20);
  }
}

TEST_F(CandidateIndexTest, OthersSearchWhileItChanges) {
  Redraw(0, 100);
  const std::vector<float> query(vectors.begin(), vectors.begin() + kDim);
  const std::jthread other([&](const std::stop_token& stop) {
    do {
      ASSERT_EQ(index.Search(query, 1), std::vector<size_t>{0});
    } while (!stop.stop_requested());
  });
  for (size_t size = 200; size <= 400; size += 100) {
    Redraw(size - 150, size);
    Link();
  }
}

}  // namespace
}  // namespace shoal
