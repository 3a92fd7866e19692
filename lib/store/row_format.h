#pragma once

#include <span>
#include <utility>
#include <vector>

#include "lib/model/optimizer.h"

namespace shoal {

// How a table's row, or a partition's dense share, is stored: all its weights, and then the slots
// of each run of weights that share an optimizer, one slot after the other.
class RowFormat {
 public:
  struct Run {
    size_t begin;
    size_t size;
    size_t slots;  // Where they begin.
    const pb::OptimizerSpec* optimizer;
    int64_t earlier_steps;  // That the slots had seen before version 0.
  };

  // Appends weights. The optimizer must outlive this.
  void Add(size_t size, const pb::OptimizerSpec& optimizer, int64_t earlier_steps);

  size_t weights() const { return weights_; }
  size_t floats() const { return floats_; }

  // The one that holds a weight.
  const Run& RunOf(size_t weight) const;

  void FirstSlots(float* row) const;

  // What divides a step's learning rates.
  struct Divisors {
    int64_t weights = 1;
    int64_t buffers = 1;  // How many batches were computed at the same time.
  };

  // Takes the step from `version` for each row. `gradients` is packed.
  void Optimize(const Kernels& kernels, int64_t version, Divisors divisors,
                std::span<float* const> rows, const float* gradients) const;

 private:
  std::vector<Run> runs_;
  std::vector<std::pair<size_t, float>> first_slots_;  // How many, and their value.
  size_t weights_ = 0;
  size_t floats_ = 0;
};

}  // namespace shoal
