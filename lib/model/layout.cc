#include "lib/model/layout.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace shoal {

size_t SizeOf(const pb::Variable& variable) {
  return std::reduce(variable.shape().begin(), variable.shape().end(), int64_t{1},
                     std::multiplies());
}

size_t WidthOf(const pb::TableLayout& table) {
  size_t width = 0;
  for (const pb::Variable& variable : table.variables()) width += SizeOf(variable);
  return width;
}

DenseBlocks::DenseBlocks(const pb::ModelLayout& layout, int partitions) : partitions_(partitions) {
  for (const pb::Variable& variable : layout.dense()) size_ += SizeOf(variable);
}

size_t DenseBlocks::SizeIn(int partition) const {
  size_t total = 0;
  ForEachBlock(partition, [&](size_t /*at*/, size_t /*local*/, size_t size) { total += size; });
  return total;
}

void DenseBlocks::CopyOut(int partition, std::span<const float> whole, float* share) const {
  ForEachBlock(partition, [&](size_t at, size_t local, size_t size) {
    std::copy_n(&whole[at], size, share + local);
  });
}

void DenseBlocks::CopyIn(int partition, const float* share, std::span<float> whole) const {
  ForEachBlock(partition, [&](size_t at, size_t local, size_t size) {
    std::copy_n(share + local, size, &whole[at]);
  });
}

}  // namespace shoal
