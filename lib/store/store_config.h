#pragma once

#include <span>
#include <vector>

#include "lib/core/epoch_shape.h"
#include "lib/core/ids.h"
#include "lib/model/kernels/kernels.h"
#include "lib/model/layout.h"
#include "proto/checkpoint.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// What all partitions of a model have in common: shapes, first values and the optimizer.
//
// A stored row, and a partition's dense share too, is its weights and then each optimizer slot.
class StoreConfig {
 public:
  StoreConfig(const pb::JobSpec& spec, const pb::Blueprint& blueprint, const Kernels& kernels);

  const Kernels& kernels() const { return kernels_; }
  const EpochShape& shape() const { return shape_; }
  const DenseBlocks& dense() const { return dense_; }
  int partitions() const { return partitions_; }
  int tables() const { return static_cast<int>(tables_.size()); }
  size_t width(int table) const { return tables_[table].width; }

  // The floats that `weights` weights take with their slots.
  size_t WithSlots(size_t weights) const { return weights * (adagrad_ ? 2 : 1); }

  // First values are functions of the seed, the table and the key, or of the position.
  void FirstWeights(int table, Key key, float* weights) const;
  void FirstSlots(size_t weights, float* row) const;
  std::vector<float> FirstDense(int partition) const;

  // Takes one step for each row.
  void Optimize(std::span<float* const> rows, size_t width, const float* gradients) const;

 private:
  // Consecutive weights with one initializer.
  struct Segment {
    size_t begin;
    size_t size;
    float center;
    float radius;
  };
  struct TableConfig {
    uint64_t seed;
    size_t width;
    std::vector<Segment> segments;
  };

  template <typename Variables>
  static std::vector<Segment> SegmentsOf(const Variables& variables);
  void Draw(const Segment& segment, uint64_t seed, size_t begin, size_t end, float* out) const;

  const Kernels& kernels_;
  EpochShape shape_;
  int partitions_;
  DenseBlocks dense_;
  uint64_t dense_seed_;
  std::vector<Segment> dense_segments_;
  std::vector<TableConfig> tables_;
  bool adagrad_;
  float learning_rate_;
  float initial_accumulator_;
};

}  // namespace shoal
