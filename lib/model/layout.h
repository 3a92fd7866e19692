#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "proto/model.pb.h"

namespace shoal {

size_t SizeOf(const pb::Variable& variable);

// The weights in one row.
size_t WidthOf(const pb::TableLayout& table);

// The dense variables, laid end to end, are cut into blocks that are dealt round the partitions.
// A partition keeps its blocks side by side.
class DenseBlocks {
 public:
  static constexpr size_t kBlockSize = 1024;

  DenseBlocks(const pb::ModelLayout& layout, int partitions);

  size_t size() const { return size_; }
  size_t SizeIn(int partition) const;

  // Calls visit(offset in the whole, offset in the partition, size) for each of its blocks.
  template <typename Visit>
  void ForEachBlock(int partition, Visit visit) const {
    size_t local = 0;
    for (size_t at = partition * kBlockSize; at < size_; at += partitions_ * kBlockSize) {
      visit(at, local, std::min(kBlockSize, size_ - at));
      local += kBlockSize;
    }
  }

  // Between the whole and one partition's share.
  void CopyOut(int partition, std::span<const float> whole, float* share) const;
  void CopyIn(int partition, const float* share, std::span<float> whole) const;

 private:
  size_t size_ = 0;
  size_t partitions_;
};

// The part of a model that one batch uses, or the gradient of that part.
struct Parameters {
  // By table: a row for each of the batch's distinct keys.
  std::vector<std::vector<float>> tables;
  std::vector<float> dense;
};

}  // namespace shoal
