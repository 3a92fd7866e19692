#include "lib/store/row_format.h"

#include <algorithm>
#include <cmath>

#include "lib/spec/optimizer_rules.h"

namespace shoal {

void RowFormat::Add(size_t size, pb::Variable::Part part, const pb::OptimizerSpec& optimizer,
                    int64_t earlier_steps) {
  if (runs_.empty() || runs_.back().optimizer != &optimizer ||
      runs_.back().earlier_steps != earlier_steps)
    runs_.push_back(
        {.begin = weights_, .size = 0, .optimizer = &optimizer, .earlier_steps = earlier_steps});
  runs_.back().size += size;
  if (part_ranges_.empty() || part_ranges_.back().run + 1 != runs_.size() ||
      part_ranges_.back().part != part)
    part_ranges_.push_back({.run = runs_.size() - 1, .begin = weights_, .size = 0, .part = part});
  part_ranges_.back().size += size;
  floats_ = weights_ += size;
  first_slots_.clear();
  for (Run& run : runs_) {
    run.slots = floats_;
    for (size_t slot = 0; slot < SlotNamesOf(*run.optimizer).size(); ++slot) {
      first_slots_.emplace_back(run.size,
                                static_cast<float>(FirstValueOfSlot(*run.optimizer, slot)));
      floats_ += run.size;
    }
  }
}

const RowFormat::Run& RowFormat::RunOf(size_t weight) const {
  return *std::prev(std::ranges::upper_bound(runs_, weight, {}, &Run::begin));
}

void RowFormat::FirstSlots(float* row) const {
  row += weights_;
  for (const auto& [count, value] : first_slots_) row = std::fill_n(row, count, value);
}

void RowFormat::FitSlots(size_t first, size_t count, float* row) const {
  const Run& run = RunOf(first);
  const pb::OptimizerSpec& ftrl = *run.optimizer;
  if (ftrl.type() != pb::OptimizerSpec::ftrl) return;
  const float* const accumulators = row + run.slots + first - run.begin;
  float* const linear = row + run.slots + run.size + first - run.begin;
  for (size_t i = 0; i < count; ++i) {
    const double weight = row[first + i];
    linear[i] = 0;
    if (weight == 0 || ftrl.learning_rate() == 0) continue;
    const double divisor =
        std::pow(static_cast<double>(accumulators[i]), -ftrl.learning_rate_power()) /
            ftrl.learning_rate() +
        2 * ftrl.l2_strength();
    linear[i] = static_cast<float>(-weight * divisor - std::copysign(ftrl.l1_strength(), weight));
  }
}

void RowFormat::Optimize(const Kernels& kernels, const Step& step, Place place,
                         std::span<float* const> rows, const float* gradients) const {
  const auto optimize = [&](const Run& run, size_t begin, size_t size, double damping) {
    const RateInputs inputs =
        run.optimizer == &BufferOptimizer()
            ? RateInputs{.version = step.version, .rate_divisor = step.buffers_divisor}
            : RateInputs{step.version, run.earlier_steps + step.version, step.weights_divisor,
                         damping / step.rate_share};
    kernels.optimize(UpdateAt(inputs, *run.optimizer),
                     {rows.data(), rows.size(), begin, size, run.slots + begin - run.begin,
                      gradients, weights_, run.size});
  };
  if (step.contention.lag == 0) {
    for (const Run& run : runs_) optimize(run, run.begin, run.size, 1);
    return;
  }
  for (const PartRange& range : part_ranges_) {
    const Run& run = runs_[range.run];
    optimize(run, range.begin, range.size,
             DampingOf({step.contention, range.part, place == Place::kTable, step.first_lag,
                        run.earlier_steps + step.version, step.summed_batches},
                       *run.optimizer));
  }
}

}  // namespace shoal
