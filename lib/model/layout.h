#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "proto/model.pb.h"
#include "shoal/model.h"

namespace shoal {

// As it is stored. An error if a name is empty or repeated, or a size is out of bounds.
absl::StatusOr<pb::ModelLayout> CheckedLayout(const Layout& layout);

size_t SizeOf(const pb::Variable& variable);

// The weights in one row.
size_t WidthOf(const pb::TableLayout& table);

// Where a variable's values are: at `offset` in each row of a table, or else in the dense weights.
struct VariablePlace {
  const pb::Variable* variable;
  int table;  // Negative if it is dense.
  size_t offset;
};

// By full name, such as ids/embeddings.
std::map<std::string, VariablePlace> PlacesOf(const pb::ModelLayout& layout);

// The dense variables, laid end to end, are cut into blocks that are dealt round the partitions.
// A partition keeps its blocks side by side.
class DenseBlocks {
 public:
  static constexpr size_t kBlockSize = 1024;

  DenseBlocks(const pb::ModelLayout& layout, int partitions);

  size_t size() const { return size_; }
  size_t SizeIn(int partition) const;
  size_t SizeIn(std::span<const uint32_t> partitions) const;

  // Calls visit(offset in the whole, offset in the partition, size) for each of its blocks.
  template <typename Visit>
  void ForEachBlock(int partition, Visit visit) const {
    size_t local = 0;
    for (size_t at = partition * kBlockSize; at < size_; at += partitions_ * kBlockSize) {
      visit(at, local, std::min(kBlockSize, size_ - at));
      local += kBlockSize;
    }
  }

  struct Location {
    int partition;
    size_t offset;
  };
  Location Locate(size_t at) const;

  // From one partition's share into the whole.
  void CopyIn(int partition, const float* share, std::span<float> whole) const;

 private:
  size_t size_ = 0;
  size_t partitions_;
};

}  // namespace shoal
