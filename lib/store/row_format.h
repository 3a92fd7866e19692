#pragma once

#include <span>
#include <utility>
#include <vector>

#include "lib/model/damping.h"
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
  void Add(size_t size, pb::Variable::Part part, const pb::OptimizerSpec& optimizer,
           int64_t earlier_steps);

  size_t weights() const { return weights_; }
  size_t floats() const { return floats_; }

  // The one that holds a weight.
  const Run& RunOf(size_t weight) const;

  void FirstSlots(float* row) const;
  // FTRL computes a weight from its slots at each step. This makes them yield the `count` weights
  // from `first`, which must be of one run.
  void FitSlots(size_t first, size_t count, float* row) const;

  // What a step's learning rates go by.
  struct Step {
    int64_t version = 0;  // That it is taken from.
    int64_t weights_divisor = 1;
    int64_t buffers_divisor = 1;  // How many batches were computed at the same time.
    Contention contention;
    int first_lag = 0;
    int summed_batches = 1;
    double rate_share = 1;  // What reduceOnPlateau has left.
  };
  enum class Place { kTable, kDense };

  // Takes the step for each row. `gradients` is packed.
  void Optimize(const Kernels& kernels, const Step& step, Place place, std::span<float* const> rows,
                const float* gradients) const;

 private:
  // The weights of a run that are of one part, and so are damped alike.
  struct PartRange {
    size_t run;
    size_t begin;
    size_t size;
    pb::Variable::Part part;
  };

  std::vector<Run> runs_;
  std::vector<PartRange> part_ranges_;
  std::vector<std::pair<size_t, float>> first_slots_;  // How many, and their value.
  size_t weights_ = 0;
  size_t floats_ = 0;
};

}  // namespace shoal
