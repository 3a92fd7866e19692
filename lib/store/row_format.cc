#include "lib/store/row_format.h"

#include <algorithm>

#include "lib/core/optimizer_rules.h"

namespace shoal {

void RowFormat::Add(size_t size, const pb::OptimizerSpec& optimizer, int64_t earlier_steps) {
  if (runs_.empty() || runs_.back().optimizer != &optimizer ||
      runs_.back().earlier_steps != earlier_steps)
    runs_.push_back(
        {.begin = weights_, .size = 0, .optimizer = &optimizer, .earlier_steps = earlier_steps});
  runs_.back().size += size;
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

void RowFormat::Optimize(const Kernels& kernels, int64_t version, Divisors divisors,
                         std::span<float* const> rows, const float* gradients) const {
  for (const Run& run : runs_) {
    const int64_t divisor =
        run.optimizer == &BufferOptimizer() ? divisors.buffers : divisors.weights;
    kernels.optimize(
        UpdateAt({version, run.earlier_steps + version, divisor}, *run.optimizer),
        {rows.data(), rows.size(), run.begin, run.size, run.slots, gradients, weights_});
  }
}

}  // namespace shoal
