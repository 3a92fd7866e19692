#include "lib/store/store_config.h"

#include <algorithm>

#include "lib/core/hash.h"
#include "lib/core/random.h"

namespace shoal {

template <typename Variables>
std::vector<StoreConfig::Segment> StoreConfig::SegmentsOf(const Variables& variables) {
  std::vector<Segment> segments;
  size_t begin = 0;
  for (const pb::Variable& variable : variables) {
    segments.push_back({begin, SizeOf(variable), variable.initializer().center(),
                        variable.initializer().radius()});
    begin += segments.back().size;
  }
  return segments;
}

StoreConfig::StoreConfig(const pb::JobSpec& spec, const pb::Blueprint& blueprint,
                         const Kernels& kernels)
    : kernels_(kernels),
      shape_(blueprint.shape()),
      partitions_(spec.ps().partitions()),
      dense_(blueprint.layout(), partitions_),
      dense_seed_(SubSeed(spec.training().seed(), Purpose::kDense)),
      dense_segments_(SegmentsOf(blueprint.layout().dense())),
      adagrad_(spec.training().optimizer().type() == pb::OptimizerSpec::adagrad),
      learning_rate_(static_cast<float>(spec.training().optimizer().learning_rate())),
      initial_accumulator_(static_cast<float>(spec.training().optimizer().initial_accumulator())) {
  for (const pb::TableLayout& table : blueprint.layout().tables()) {
    tables_.push_back(
        {.seed = SubSeed(spec.training().seed(), Purpose::kRows, HashBytes(table.name())),
         .width = WidthOf(table),
         .segments = SegmentsOf(table.variables())});
  }
}

void StoreConfig::Draw(const Segment& segment, uint64_t seed, size_t begin, size_t end,
                       float* out) const {
  if (segment.radius == 0) {
    std::fill_n(out, end - begin, segment.center);
  } else {
    kernels_.draw_uniform(seed, begin, end - begin, segment.center, segment.radius, out);
  }
}

void StoreConfig::FirstWeights(int table, Key key, float* weights) const {
  const uint64_t seed = Mix(tables_[table].seed ^ key);
  for (const Segment& segment : tables_[table].segments) {
    Draw(segment, seed, segment.begin, segment.begin + segment.size, weights + segment.begin);
  }
}

void StoreConfig::FirstSlots(size_t weights, float* row) const {
  std::fill(row + weights, row + WithSlots(weights), initial_accumulator_);
}

std::vector<float> StoreConfig::FirstDense(int partition) const {
  std::vector<float> share(WithSlots(dense_.SizeIn(partition)));
  dense_.ForEachBlock(partition, [&](size_t at, size_t local, size_t size) {
    for (const Segment& segment : dense_segments_) {
      const size_t begin = std::max(at, segment.begin);
      const size_t end = std::min(at + size, segment.begin + segment.size);
      if (begin < end) Draw(segment, dense_seed_, begin, end, &share[local + begin - at]);
    }
  });
  FirstSlots(dense_.SizeIn(partition), share.data());
  return share;
}

void StoreConfig::Optimize(std::span<float* const> rows, size_t width,
                           const float* gradients) const {
  (adagrad_ ? kernels_.adagrad : kernels_.sgd)(rows.data(), rows.size(), width, gradients,
                                               learning_rate_);
}

}  // namespace shoal
