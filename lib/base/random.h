#pragma once

#include <cstdint>
#include <span>
#include <utility>

// Seeded randomness that is the same on every machine and standard library.
namespace shoal {

// SplitMix64's finalizer: a bijection in which every input bit moves every output bit.
constexpr uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

inline constexpr uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;

// A seed of its own for each path of numbers below `seed`.
template <typename... Steps>
constexpr uint64_t SubSeed(uint64_t seed, Steps... path) {
  ((seed = Mix(Mix(seed + kGoldenGamma) + static_cast<uint64_t>(path))), ...);
  return seed;
}

// What a job's seed is spent on. The values are part of what makes a run repeatable.
enum class Purpose {
  kHoldout = 1,
  kRunOrder,
  kRecordOrder,
  kRows,
  kDense,
  kAdmission,
  kVariables,
  kRounding,
  kBatch,
  kSampling,
  kImportance
};

// SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() { return Mix(state_ += kGoldenGamma); }

  // In [0, bound).
  uint64_t Below(uint64_t bound) { return (static_cast<__uint128_t>(Next()) * bound) >> 64; }

  // In [0, 1).
  double Uniform() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

  template <typename T>
  void Shuffle(std::span<T> items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[Below(i)]);
  }

 private:
  uint64_t state_;
};

// Where a seeded permutation of [0, size) sends `index`, without building the permutation.
uint64_t Permute(uint64_t index, uint64_t size, uint64_t seed);

// From the operating system, for ids and secrets.
uint64_t Unguessable();

}  // namespace shoal
